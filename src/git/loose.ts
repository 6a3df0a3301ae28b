import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { inflateSync } from "node:zlib";
import type { GitObject, ObjectType, Oid } from "./objects.js";

const LARGEST = 2 ** 20;

/**
 * A small object that git has not packed, as it leaves those of a recent commit, merge or fetch. That
 * spares a process. Undefined means only that git must be asked, which also reports any damage.
 */
export function readLoose(commonDir: string, oid: Oid): GitObject | undefined {
  const file = join(commonDir, "objects", oid.slice(0, 2), oid.slice(2));
  try {
    if ((statSync(file, { throwIfNoEntry: false })?.size ?? Infinity) > LARGEST) return undefined;
    const object = inflateSync(readFileSync(file), { maxOutputLength: LARGEST });
    const type = object.toString("latin1", 0, object.indexOf(" ")) as ObjectType;
    return { type, content: object.subarray(object.indexOf(0) + 1) };
  } catch {
    return undefined;
  }
}
