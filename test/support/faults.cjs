// Preloaded into the command line: the `at`th call that changes the disk is killed, or finds the disk full.
// With "stays-full", so does each later call that needs room. With no `at`, it lists the calls.
const childProcess = require("node:child_process");
const fs = require("node:fs");

const { kind, at, calls } = JSON.parse(process.env.FAULT);
const NEED_ROOM = ["copyFileSync", "linkSync", "symlinkSync", "writeFileSync", "writeSync", "writevSync"];
const MAY_NEED_ROOM = ["fdatasync", "mkdirSync", "renameSync", "spawn"];
const NEED_NONE = ["chmodSync", "rmdirSync", "rmSync", "unlinkSync"];
const { writeSync } = fs;
const steps = [];

/** A fault at such a call would only repeat the fault at the next. */
function changesNothing(name, [target]) {
  if (name === "mkdirSync") return fs.existsSync(target);
  if (name === "rmSync") return !fs.lstatSync(target, { throwIfNoEntry: false });
  return target === 1 || target === 2;
}

function faultsFor(name) {
  if (NEED_ROOM.includes(name)) return ["kill", "full", "stays-full"];
  return MAY_NEED_ROOM.includes(name) ? ["kill", "full"] : ["kill"];
}

for (const name of calls ?? [...NEED_ROOM, ...MAY_NEED_ROOM, ...NEED_NONE]) {
  const owner = name === "spawn" ? childProcess : fs;
  const original = owner[name];
  owner[name] = (...args) => {
    if (changesNothing(name, args)) return original(...args);
    const step = steps.push(faultsFor(name));
    if (step !== at && !(kind === "stays-full" && step > at && NEED_ROOM.includes(name))) return original(...args);
    if (step === at) writeSync(2, `[fault at ${name}]\n`);
    if (kind === "kill") process.kill(process.pid, "SIGKILL");
    throw Object.assign(new Error(`ENOSPC: no space left on device, ${name}`), { code: "ENOSPC", syscall: name });
  };
}

if (at === undefined) process.on("exit", () => writeSync(2, `[${steps.length} steps] ${JSON.stringify(steps)}\n`));
