import type { BytePath } from "../core/paths.js";

/** A path on one line of plain ASCII, quoted as git quotes it where it has to be. */
export function quotePath(path: BytePath): string {
  const escaped = path
    .replace(/["\\]/g, "\\$&")
    .replace(/[^ -~]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, "0")}`);
  return escaped === path ? path : `"${escaped}"`;
}
