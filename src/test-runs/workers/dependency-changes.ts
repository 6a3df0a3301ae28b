import { createHash, randomUUID } from "node:crypto";
import { lstatSync, readdirSync, readlinkSync, renameSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ifExists } from "../../core/errors.js";
import type { Pace } from "../../core/pace.js";
import { type BytePath, toText } from "../../core/paths.js";
import { runTree } from "../../core/process-tree.js";
import { writeSynced } from "../../files/durable.js";
import { readLine } from "../../git/location.js";
import type { Slot } from "./slots.js";

/** By the path of a folder of dependencies. */
export type Fingerprints = Readonly<Record<BytePath, string>>;

/** What tools write among the dependencies as they run. */
const TOOLS_OWN = [".cache", ".vite", ".vite-temp", ".vitest", ".tmp", "__pycache__"];
/** A file system stamps files from a coarser clock than the one that Node reads. */
const CLOCK_LAG_MS = 1000;

/** By names, sizes and whole milliseconds, which a copy keeps, so that workspaces with one install agree. */
async function fingerprint(top: string, folders: readonly BytePath[], pace: Pace): Promise<Fingerprints> {
  const prints: Record<BytePath, string> = {};
  for (const start of folders) {
    const hash = createHash("sha1");
    const queue = [toText(start)];
    for (const folder of queue) {
      let text = `${folder}\0`;
      for (const entry of ifExists(() => readdirSync(`${top}/${folder}`, { withFileTypes: true })) ?? []) {
        const { name } = entry;
        if (!entry.isDirectory()) text += `${name}\0${ifExists(() => describeFile(`${top}/${folder}/${name}`))}\0`;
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

function describeFile(path: string): string {
  const stats = lstatSync(path);
  return stats.isSymbolicLink() ? readlinkSync(path) : `${stats.size} ${Math.round(stats.mtimeMs)}`;
}

/** From now on, a change among a worker's dependencies is a test's doing, and must not reach the next run. */
export function markUntouched(slot: Slot): void {
  const folders = slot.readWarmth().copies?.folders.map(({ path }) => path) ?? [];
  writeFileSync(markOf(slot), topNames(slot.checkout, folders));
}

export async function isUntouched(slot: Slot, folders: readonly BytePath[]): Promise<boolean> {
  return readLine(markOf(slot)) === topNames(slot.checkout, folders) && isOlder(slot.checkout, folders, markOf(slot));
}

/** Remembers a workspace's fingerprints in `file`, whose time says since when they have been true. */
export async function currentFingerprints(
  top: string,
  folders: readonly BytePath[],
  file: string,
  pace: Pace,
): Promise<Fingerprints> {
  const key = `${top}\0${folders.join("\0")}\0${topNames(top, folders)}\n`;
  const known = readLine(file);
  if (known?.startsWith(key) && (await isOlder(top, folders, file))) return JSON.parse(known.slice(key.length));
  const began = new Date(Date.now() - CLOCK_LAG_MS);
  const prints = await fingerprint(top, folders, pace);
  const draft = `${file}.${randomUUID()}`;
  await writeSynced(draft, key + JSON.stringify(prints));
  utimesSync(draft, began, began);
  renameSync(draft, file);
  return prints;
}

/** Whether nothing in the folders has changed since `mark` was written. `find` does it, on another core. */
async function isOlder(top: string, folders: readonly BytePath[], mark: string): Promise<boolean> {
  if (folders.length === 0) return true;
  // Matching names is what costs, so it is left for folders and for what is newer, and done on bytes.
  const pruned = [
    "-type",
    "d",
    "(",
    ...TOOLS_OWN.flatMap((name) => ["-o", "-name", name]).slice(1),
    ")",
    "-prune",
    "-o",
  ];
  // A folder's time shows a deletion, but that of a Python package also changes with its bytecode.
  const telling = ["(", "-path", "*/node_modules/*", "-o", "!", "-type", "d", ")"];
  const starts = ["-H", ...folders.map((path) => `./${toText(path)}`), "-mindepth", "1"];
  const command = ["find", ...starts, ...pruned, "-cnewer", mark, ...telling, "-print", "-quit"];
  const found = await runTree(command, { cwd: top, env: { ...process.env, LC_ALL: "C" } }).catch(() => undefined);
  return found?.exitCode === 0 && found.tail === "";
}

/** A top folder's own time changes with the caches in it, so its identity and names are compared instead. */
function topNames(top: string, folders: readonly BytePath[]): string {
  const describe = (folder: string) => [
    statSync(folder).ino,
    ...readdirSync(folder).filter((name) => !TOOLS_OWN.includes(name)),
  ];
  return JSON.stringify(folders.map((path) => ifExists(() => describe(join(top, toText(path))))));
}

function markOf(slot: Slot): string {
  return join(slot.folder, "untouched");
}
