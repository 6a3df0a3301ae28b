#!/usr/bin/env node
// Compiling the bundle takes longer than most commands, so V8's compiled code is kept between runs.
import fs = require("node:fs");
import path = require("node:path");
import vm = require("node:vm");

const bundle = path.join(__dirname, "cli.cjs");
const { size, ctimeMs } = fs.statSync(bundle);
/** V8 checks its own version, but of the source only the length. */
const signature = Buffer.from(`${bundle} ${size} ${ctimeMs}\n`);
const cacheFile = findCacheFile();
const cachedData = readCache();
const source = `(function (require, __filename) {${fs.readFileSync(bundle, "utf8")}\n})`;
const script = new vm.Script(source, { filename: bundle, cachedData });

if (cachedData === undefined || script.cachedDataRejected) process.once("exit", writeCache);
script.runInThisContext()(require, bundle);

/** One file for each command, since it holds only the functions that have run. */
function findCacheFile(): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const home = XDG_CACHE_HOME || (HOME && path.join(HOME, ".cache"));
  const args = process.argv.slice(2);
  const command =
    args.find((word, at) => !word.startsWith("-") && !/^(-C|-w|--workspace)$/.test(args[at - 1] ?? "")) ?? "";
  return home && path.isAbsolute(home) && /^[a-z]+$/.test(command)
    ? path.join(home, "coppice", `${command}.v8`)
    : undefined;
}

function readCache(): Buffer | undefined {
  try {
    // Under sudo, HOME may be another user's, whose code must not run.
    const isOurs = cacheFile !== undefined && fs.statSync(cacheFile).uid === process.geteuid?.();
    const cache = isOurs ? fs.readFileSync(cacheFile) : undefined;
    return cache?.subarray(0, signature.length).equals(signature) ? cache.subarray(signature.length) : undefined;
  } catch {
    return undefined;
  }
}

/** Without the cache a command is only slower, so a failure is passed over. */
function writeCache(exitCode: number): void {
  if (cacheFile === undefined || exitCode !== 0) return;
  const temporary = `${cacheFile}.${process.pid}`;
  try {
    fs.mkdirSync(path.dirname(cacheFile), { recursive: true, mode: 0o700 });
    fs.writeFileSync(temporary, Buffer.concat([signature, script.createCachedData()]), { flush: true });
    fs.renameSync(temporary, cacheFile);
  } catch {
    if (fs.existsSync(temporary)) fs.rmSync(temporary);
  }
}
