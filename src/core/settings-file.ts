import { readFileSync, statSync } from "node:fs";
import { CoppiceError, ifExists } from "./errors.js";

const LARGEST_KIB = 256;

/** What is left of text that was not saved as UTF-8. */
export const GARBLED = /[\0\ufffd]/;

/** A file that people write by hand, as text with plain line ends. Undefined if there is none. */
export function readSettingsFile(file: string): string | undefined {
  const stats = ifExists(() => statSync(file, { throwIfNoEntry: false }));
  if (!stats?.isFile()) return undefined;
  if (stats.size > LARGEST_KIB * 1024) {
    throw new CoppiceError("bad-config", `${file} is over ${LARGEST_KIB} KiB.`, {
      hint: "Shorten it: a pattern can stand for many paths.",
    });
  }
  return ifExists(() => new TextDecoder().decode(readFileSync(file)).replace(/\r\n?/g, "\n"));
}
