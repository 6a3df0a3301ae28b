import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, isAbsolute, join } from "node:path";
import { Script } from "node:vm";
import { nearestExisting } from "./tops.js";

/** Tells one build from another. V8 checks its own version, but of the source only the length. */
export function signatureOf(bundle: string): string {
  const { size, ctimeMs } = statSync(bundle);
  return `${bundle} ${size} ${ctimeMs}`;
}

/** Compiling the bundle takes longer than most commands, so V8's compiled code is kept between runs. */
export function loadBundle<Exports>(bundle: string, command: string): Exports {
  const signature = Buffer.from(`${signatureOf(bundle)}\n`);
  const file = cacheFileFor(command);
  const cachedData = file === undefined ? undefined : readCache(file, signature);
  const source = `(function (module, require, __filename) {${readFileSync(bundle, "utf8")}\n})`;
  const script = new Script(source, { filename: bundle, cachedData });
  if (file !== undefined && (cachedData === undefined || script.cachedDataRejected))
    process.once("exit", (code) => code === 0 && writeCache(file, [signature, script.createCachedData()]));
  const module = { exports: {} as Exports };
  script.runInThisContext()(module, createRequire(bundle), bundle);
  return module.exports;
}

/** One file for each command, since it holds only the functions that have run. */
function cacheFileFor(command: string): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const home = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  return home && isAbsolute(home) && /^[a-z]+$/.test(command) ? join(home, "coppice", `${command}.v8`) : undefined;
}

function readCache(file: string, signature: Buffer): Buffer | undefined {
  try {
    const cache = isOwn(file) ? readFileSync(file) : undefined;
    return cache?.subarray(0, signature.length).equals(signature) ? cache.subarray(signature.length) : undefined;
  } catch {
    return undefined;
  }
}

/** Under sudo, HOME may be another user's, whose code must not run and whose folders must stay theirs. */
function isOwn(path: string): boolean {
  return statSync(path).uid === process.geteuid?.();
}

/** Without the cache a command is only slower, so a failure is passed over. */
function writeCache(file: string, parts: readonly Buffer[]): void {
  const temporary = `${file}.${process.pid}`;
  try {
    if (!isOwn(nearestExisting(dirname(file)))) return;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(temporary, Buffer.concat(parts), { flush: true });
    renameSync(temporary, file);
  } catch {
    if (existsSync(temporary)) rmSync(temporary);
  }
}
