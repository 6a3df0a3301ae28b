// Preloaded into the command line: the `at`th call that changes the disk is killed, or finds the disk full.
// With "stays-full", so does each later call that needs room. With no `at`, it counts the calls.
const childProcess = require("node:child_process");
const fs = require("node:fs");

const { kind, at, calls } = JSON.parse(process.env.FAULT);
const NEED_ROOM = ["copyFileSync", "linkSync", "symlinkSync", "writeFileSync", "writeSync", "writevSync", "open"];
const OTHERS = ["chmodSync", "fdatasync", "mkdirSync", "renameSync", "rmdirSync", "rmSync", "unlinkSync", "spawn"];
const { writeSync } = fs;
let seen = 0;

for (const name of calls ?? [...NEED_ROOM, ...OTHERS]) {
  const owner = { spawn: childProcess, open: fs.promises }[name] ?? fs;
  const original = owner[name];
  owner[name] = (...args) => {
    const isOutput = args[0] === 1 || args[0] === 2;
    const needsRoom = NEED_ROOM.includes(name) && args[1] !== "r";
    if (isOutput || (++seen !== at && !(kind === "stays-full" && seen > at && needsRoom))) return original(...args);
    if (seen === at) writeSync(2, `[fault at ${name}]\n`);
    if (kind === "kill") process.kill(process.pid, "SIGKILL");
    throw Object.assign(new Error(`ENOSPC: no space left on device, ${name}`), { code: "ENOSPC", syscall: name });
  };
}

if (at === undefined) process.on("exit", () => writeSync(2, `[${seen} steps]\n`));
