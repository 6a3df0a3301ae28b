import { chmodSync, existsSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { posix } from "node:path";
import { ifExists } from "../core/errors.js";
import { type BytePath, isWithin, onDisk } from "../core/paths.js";

const OWNER_WRITES = 0o200;

/** For copies of links below `from`: one into the source leads to the same place in the copy, and any other where it did. */
export function retargeter(from: BytePath): (path: BytePath, target: BytePath) => BytePath {
  return (path, target) => {
    const folder = posix.dirname(`${from}/${path}`);
    const resolved = posix.resolve(folder, target);
    const inside = isWithin(resolved, from) ? resolved : withRealParent(resolved);
    return isWithin(inside, from) ? posix.relative(folder, inside) || "." : resolved;
  };
}

/** A link may name the source by way of another link, as `$PWD` does. */
function withRealParent(path: BytePath): BytePath {
  const parent = onDisk(posix.dirname(path), "");
  return existsSync(parent) ? posix.join(realpathSync.native(parent, "latin1"), posix.basename(path)) : path;
}

/** Makes the text files that name the folder `before` name `after`, and says which did. */
export function rebind(root: BytePath, files: readonly BytePath[], before: BytePath, after: BytePath): BytePath[] {
  if (before === after) return [...files];
  const pattern = new RegExp(`${before.replace(/[^\w/]/g, "\\$&")}(?=[/"':\\s]|$)`, "g");
  return files.filter((path) => {
    const file = onDisk(root, path);
    const text = ifExists(() => readFileSync(file, "latin1")) ?? "";
    const rebound = text.includes("\0") ? text : text.replace(pattern, () => after);
    if (rebound === text) return false;
    const { mode } = statSync(file);
    chmodSync(file, mode | OWNER_WRITES);
    writeFileSync(file, rebound, "latin1");
    chmodSync(file, mode);
    return true;
  });
}
