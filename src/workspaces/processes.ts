import { execFile } from "node:child_process";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { promisify } from "node:util";
import { isSystemError } from "../core/errors.js";
import type { Pace } from "../core/pace.js";
import { toText } from "../core/paths.js";

export interface ProcessView {
  readonly pid: number;
  /** The folder that it stands in, and the files that it has open for writing. */
  readonly places: readonly string[];
  /** The pipes on its standard input and output. */
  readonly input?: string;
  readonly output?: string;
  describe(): { readonly parent: number; readonly command: string };
}

const OWNER_WRITES = 0o200;
const run = promisify(execFile);

/** This user's processes, with at least those of their places that matter. On Windows there is no telling. */
export function viewProcesses(matters: (path: string) => boolean, pace: Pace): Promise<ProcessView[]> {
  return process.platform === "darwin" ? viewThroughLsof() : viewThroughProc(matters, pace);
}

export async function hasVariable(pid: number, name: string, value: string): Promise<boolean> {
  if (process.platform !== "darwin") return readProc(pid, "environ").split("\0").includes(`${name}=${value}`);
  const { stdout } = await run("ps", ["-Eww", "-o", "command=", "-p", String(pid)]).catch(() => ({ stdout: "" }));
  return stdout.split(/\s/).includes(`${name}=${value}`);
}

export function readProc(pid: number | "self", file: string): string {
  return peek(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";
}

async function viewThroughProc(matters: (path: string) => boolean, pace: Pace): Promise<ProcessView[]> {
  const views: ProcessView[] = [];
  for (const pid of (peek(() => readdirSync("/proc")) ?? []).map(Number).filter((pid) => pid > 0)) {
    const follow = (link: string) => peek(() => readlinkSync(`/proc/${pid}/${link}`)) ?? "";
    const cwd = follow("cwd");
    const descriptors = (cwd && peek(() => readdirSync(`/proc/${pid}/fd`))) || [];
    const files = new Map(descriptors.map((fd) => [fd, follow(`fd/${fd}`)]));
    const isWritten = ([fd, file]: [string, string]) =>
      matters(file) && (peek(() => lstatSync(`/proc/${pid}/fd/${fd}`).mode) ?? 0) & OWNER_WRITES;
    const [input, output] = ["0", "1"].map((fd) => files.get(fd)?.match(/^pipe:.*/)?.[0]);
    const describe = () => ({
      parent: Number(/^PPid:\s*(\d+)/m.exec(readProc(pid, "status"))?.[1] ?? 0),
      command: readProc(pid, "comm").trimEnd(),
    });
    const written = [...files].filter(isWritten).map(([, file]) => file);
    views.push({ pid, places: [cwd, ...written], input, output, describe });
    await pace.step("scanning", 0);
  }
  return views;
}

export async function viewThroughLsof(): Promise<ProcessView[]> {
  const args = ["-nPw", "-F", "pRcfan", "-u", String(process.geteuid?.())];
  const env = { PATH: "/usr/sbin:/usr/bin", LC_ALL: "C" };
  // It exits with 1 if any one file could not be looked at.
  const { stdout } = await run("lsof", args, { cwd: "/", env, encoding: "latin1", maxBuffer: Infinity }).catch(
    (error) => (error.code === 1 ? (error as { stdout: string }) : Promise.reject(error)),
  );
  return stdout.split(/^(?=p)/m).map((text) => {
    // A line is one field, after a letter that says which. In this locale, bytes beyond ASCII are escaped.
    const field = (lines: string, letter: string) =>
      toText(
        (new RegExp(`^${letter}(.*)`, "m").exec(lines)?.[1] ?? "").replace(/\\x(..)|\\\\/g, (_, hex) =>
          hex ? String.fromCharCode(Number.parseInt(hex, 16)) : "\\",
        ),
      );
    const [head = "", ...files] = text.split(/^(?=f)/m);
    return {
      pid: Number(field(head, "p")),
      places: files.filter((file) => /^(fcwd|a[wu])$/m.test(file)).map((file) => field(file, "n")),
      describe: () => ({ parent: Number(field(head, "R")), command: field(head, "c") }),
    };
  });
}

/** A process may end at any moment, or belong to another user. */
function peek<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isSystemError(error)) return undefined;
    throw error;
  }
}
