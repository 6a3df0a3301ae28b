import { type Dirent, readdirSync } from "node:fs";
import { isSystemError } from "../core/errors.js";
import { Pace } from "../core/pace.js";
import { type BytePath, childOf, onDisk, toBytePath } from "../core/paths.js";

export interface Listed {
  readonly path: BytePath;
  /** "unreadable" is a folder that could not be listed. */
  readonly type: "file" | "link" | "special" | "unreadable";
}

const AS_BYTES = { withFileTypes: true, encoding: "buffer" as BufferEncoding } as const;

/** All but folders below `root`, in the folders that `enter` accepts. It follows no link. */
export async function* listFiles(
  root: BytePath,
  enter: (folder: BytePath) => boolean = () => true,
): AsyncGenerator<Listed> {
  const pace = new Pace();
  const folders = [""];
  for (const folder of folders) {
    let entries: Dirent[] = [];
    try {
      entries = readdirSync(onDisk(root, folder), AS_BYTES);
    } catch (error) {
      if (!isSystemError(error)) throw error;
      yield { path: folder, type: "unreadable" };
    }
    for (const entry of entries) {
      const path = childOf(folder, toBytePath(entry.name));
      if (!entry.isDirectory()) yield { path, type: typeOf(entry) };
      else if (enter(path)) folders.push(path);
    }
    await pace.step("scanning", entries.length);
  }
}

function typeOf(entry: Dirent): Listed["type"] {
  return entry.isFile() ? "file" : entry.isSymbolicLink() ? "link" : "special";
}
