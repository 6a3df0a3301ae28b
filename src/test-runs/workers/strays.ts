import { spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { ifExists } from "../../core/errors.js";
import { signalGroup } from "../../core/process-tree.js";

/** Lists the jobs that a process belongs to. Its children inherit it, even those that leave its process group. */
export const OWNERS_VARIABLE = "COPPICE_TEST_OWNERS";

const MOST_ROUNDS = 200;
const ROUND_MS = 10;

/** Ends every process that carries `token`, and says whether there was any. */
export async function endStrays(token: string): Promise<boolean> {
  const mark = new RegExp(`(^|[\0 ])${OWNERS_VARIABLE}=[^\0 ]*${token}`);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const strays = listProcesses().flatMap(([pid, variables]) =>
      pid !== process.pid && mark.test(variables) ? pid : [],
    );
    if (strays.length === 0) return round > 0;
    for (const pid of strays) {
      // Its group may hold children that were started with an empty environment.
      signalGroup(pid, "SIGKILL");
      try {
        process.kill(pid, "SIGKILL");
      } catch {}
    }
    await setTimeout(ROUND_MS);
  }
  return true;
}

/** Each process with its environment, on Linux and macOS. */
function listProcesses(): [pid: number, variables: string][] {
  if (process.platform === "darwin") {
    const { stdout } = spawnSync("/bin/ps", ["-xwwE", "-o", "pid=,command="], { maxBuffer: Infinity });
    return [...String(stdout).matchAll(/^ *(\d+) (.*)/gm)].map(([, pid, line = ""]) => [Number(pid), line]);
  }
  const pids = (ifExists(() => readdirSync("/proc")) ?? []).map(Number).filter(Boolean);
  return pids.map((pid) => [pid, environmentOf(pid)]);
}

/** Empty for a process that has ended, or is another user's. */
function environmentOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch {
    return "";
  }
}
