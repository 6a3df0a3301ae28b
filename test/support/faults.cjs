// Preloaded into the command line: the `at`th call that changes the disk is killed, or finds the disk full.
const childProcess = require("node:child_process");
const fs = require("node:fs");

const { kind, at, calls } = JSON.parse(process.env.FAULT);
const CHANGES = [
  "chmodSync",
  "linkSync",
  "mkdirSync",
  "renameSync",
  "rmdirSync",
  "rmSync",
  "symlinkSync",
  "unlinkSync",
  "writeFileSync",
  "writeSync",
  "spawn",
];
let seen = 0;

for (const name of calls ?? CHANGES) {
  const owner = name === "spawn" ? childProcess : fs;
  const original = owner[name];
  owner[name] = (...args) => {
    if (++seen !== at) return original(...args);
    fs.appendFileSync(2, `[fault at ${name}]\n`);
    if (kind === "kill") process.kill(process.pid, "SIGKILL");
    throw Object.assign(new Error(`ENOSPC: no space left on device, ${name}`), { code: "ENOSPC", syscall: name });
  };
}
