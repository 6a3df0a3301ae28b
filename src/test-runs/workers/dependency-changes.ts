import { createHash } from "node:crypto";
import { lstatSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ifExists } from "../../core/errors.js";
import type { Pace } from "../../core/pace.js";
import { type BytePath, toText } from "../../core/paths.js";
import { runTree } from "../../core/process-tree.js";
import { readLine } from "../../git/location.js";
import type { Slot } from "./slots.js";

/** By the path of a folder of dependencies. */
export type Fingerprints = Readonly<Record<BytePath, string>>;

/** What tools write among the dependencies as they run. */
const TOOLS_OWN = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp", "__pycache__"];

/** By names, sizes and whole milliseconds, which a copy keeps, so that workspaces with one install agree. */
export async function fingerprint(top: string, folders: readonly BytePath[], pace: Pace): Promise<Fingerprints> {
  const prints: Record<BytePath, string> = {};
  for (const start of folders) {
    const hash = createHash("sha1");
    const queue = [toText(start)];
    for (const folder of queue) {
      let text = `${folder}\0`;
      for (const entry of ifExists(() => readdirSync(`${top}/${folder}`, { withFileTypes: true })) ?? []) {
        const { name } = entry;
        const stats = entry.isFile() && lstatSync(`${top}/${folder}/${name}`, { throwIfNoEntry: false });
        if (!entry.isDirectory()) text += stats ? `${name}\0${stats.size} ${Math.round(stats.mtimeMs)}\0` : `${name}\0`;
        else if (!TOOLS_OWN.includes(name)) queue.push(`${folder}/${name}`);
      }
      hash.update(text);
      const pause = pace.step("scanning");
      if (pause) await pause;
    }
    prints[start] = hash.digest("hex");
  }
  return prints;
}

/** From now on, a change among a worker's dependencies is a test's doing, and must not reach the next run. */
export function markUntouched(slot: Slot): void {
  const folders = slot.readWarmth().copies?.folders.map(({ path }) => path) ?? [];
  writeFileSync(markOf(slot), topNames(slot, folders));
}

/** This is asked of every worker, so `find` does it, on the other cores. */
export async function isUntouched(slot: Slot, folders: readonly BytePath[]): Promise<boolean> {
  if (folders.length === 0 || readLine(markOf(slot)) !== topNames(slot, folders)) return false;
  const pruned = TOOLS_OWN.flatMap((name) => ["-name", name, "-prune", "-o"]);
  // A folder's time shows a deletion, but that of a Python package also changes with its bytecode.
  const telling = ["(", "-path", "*/node_modules/*", "-o", "!", "-type", "d", ")"];
  const starts = folders.map((path) => `./${toText(path)}`);
  const command = [
    "find",
    ...starts,
    "-mindepth",
    "1",
    ...pruned,
    ...telling,
    "-cnewer",
    markOf(slot),
    "-print",
    "-quit",
  ];
  const found = await runTree(command, { cwd: slot.checkout, env: process.env }).catch(() => undefined);
  return found?.exitCode === 0 && found.tail === "";
}

/** A top folder's own time changes with the caches in it, so its names are compared instead. */
function topNames({ checkout }: Slot, folders: readonly BytePath[]): string {
  const namesIn = (path: BytePath) => ifExists(() => readdirSync(join(checkout, toText(path))));
  return JSON.stringify(folders.map((path) => namesIn(path)?.filter((name) => !TOOLS_OWN.includes(name))));
}

function markOf(slot: Slot): string {
  return join(slot.folder, "untouched");
}
