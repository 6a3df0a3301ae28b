import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { DRIVERS } from "./drivers.js";
import { ScriptedModel } from "./model.js";

const CLI = fileURLToPath(new URL("../../../dist/coppice.cjs", import.meta.url));

assert.deepEqual(
  Object.keys(networkInterfaces()),
  ["lo"],
  "Start this with `npm run test:clients`, which cuts the network off.",
);

/** A scratch home, a repository after `coppice init`, and one client with a scripted model. */
export async function setStage(test, agent) {
  const driver = DRIVERS[agent];
  const base = realpathSync(mkdtempSync(join(tmpdir(), "coppice-client-")));
  const [home, project, bin, temporary] = ["home", "project", "bin", "tmp"].map((name) => join(base, name));
  for (const folder of [home, project, bin, temporary]) mkdirSync(folder);
  const model = await new ScriptedModel().listen();
  test.after(() => {
    model.close();
    rmSync(base, { recursive: true, force: true, maxRetries: 5 });
  });

  chmodSync(CLI, 0o755);
  symlinkSync(CLI, join(bin, "coppice"));
  const settings = {
    ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
    ...driver.home(model.url, project),
  };
  for (const [name, content] of Object.entries(settings)) {
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), content);
  }
  const env = { PATH: `${bin}:${process.env.PATH}`, HOME: home, TMPDIR: temporary };
  const sh = (script, cwd = project) =>
    execFileSync("sh", ["-ec", script], { cwd, env, encoding: "utf8", stdio: "pipe" }).trimEnd();
  const coppice = (line, cwd) => JSON.parse(sh(`coppice --json ${line}`, cwd));
  sh("git init -q -b main && echo original > notes.txt && git add . && git commit -qm first");
  coppice(`init ${agent}`);

  /** Runs the client through one prompt, and gives what it printed. `signal` cuts it off after its last tool call. */
  async function prompt(words, script, { cwd = project, args = [], without, signal } = {}) {
    model.script = typeof script === "function" ? script : () => script;
    model.atEnd = signal && (() => process.kill(-child.pid, signal));
    const child = spawn(
      join(process.env.CLIENTS, driver.program),
      [...driver.args(words).filter((arg) => arg !== without), ...args],
      {
        cwd,
        env: { ...env, PWD: cwd, ...driver.env(model.url) },
        stdio: ["ignore", "pipe", "pipe"],
        timeout: 180_000,
        detached: true,
      },
    );
    const [[exitCode], ...printed] = await Promise.all([
      once(child, "exit"),
      readText(child.stdout),
      readText(child.stderr),
    ]);
    if (!signal) assert.equal(exitCode, 0, printed.join(""));
    return printed.join("");
  }

  const turns = (cwd) =>
    coppice("log", cwd)
      .checkpoints.filter(({ turn }) => turn)
      .reverse();
  const filesOf = ({ id }, cwd) => coppice(`diff --stat --turn ${id}`, cwd).files.map(({ path }) => path);
  return { driver, model, home, project, sh, coppice, prompt, turns, filesOf };
}
