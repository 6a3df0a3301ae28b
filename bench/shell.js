import { spawn } from "node:child_process";
import { devNull } from "node:os";
import { fileURLToPath } from "node:url";

export const CLI = fileURLToPath(new URL("../dist/coppice.cjs", import.meta.url));

/** The same git for every run, whatever this machine's settings are. */
export function sealEnvironment() {
  for (const name of Object.keys(process.env)) if (name.startsWith("GIT_")) delete process.env[name];
  // A certificate bundle would add the same large cost to every Node process.
  delete process.env.NODE_EXTRA_CA_CERTS;
  Object.assign(process.env, {
    COPPICE_DAEMON: "0",
    // Background work is timed by itself, and must not disturb the next round.
    COPPICE_BACKGROUND: "0",
    GIT_CONFIG_GLOBAL: devNull,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_AUTHOR_NAME: "Bench",
    GIT_AUTHOR_EMAIL: "bench@example.com",
    GIT_COMMITTER_NAME: "Bench",
    GIT_COMMITTER_EMAIL: "bench@example.com",
  });
}

export function run(cwd, command, args, env = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { cwd, env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"] });
    const [stdout, stderr] = [[], []];
    child.stdout.on("data", (chunk) => stdout.push(chunk));
    child.stderr.on("data", (chunk) => stderr.push(chunk));
    child.on("error", reject).on("close", (code) => {
      if (code === 0) resolve(Buffer.concat(stdout).toString().trim());
      else reject(new Error(`${command} ${args.join(" ")} failed: ${Buffer.concat(stderr)}`));
    });
  });
}

export function git(cwd, line, env) {
  return run(cwd, "git", ["-c", "gc.auto=0", "-c", "maintenance.auto=false", ...line.split(" ")], env);
}

export function succeeds(promise) {
  return promise.then(
    () => true,
    () => false,
  );
}
