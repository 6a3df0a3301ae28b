import { isAbsolute, normalize, relative, sep } from "node:path";
import { CoppiceError } from "./errors.js";
import { type BytePath, isWithin, toBytePath, toText } from "./paths.js";

/** A literal path, relative to the workspace or absolute inside it. Bytes allow any name. */
export type PathInput = string | Uint8Array;

/** The files and folders that an operation is limited to. */
export class Selection {
  static readonly everything = new Selection([""]);

  private constructor(readonly paths: readonly BytePath[]) {}

  static of(root: BytePath, inputs: readonly PathInput[] | undefined): Selection {
    if (inputs === undefined) return Selection.everything;
    return new Selection(inputs.map((input) => pathInside(root, input)));
  }

  includes(path: BytePath): boolean {
    return this.paths.some((selected) => isWithin(path, selected));
  }

  /** Whether `path` is selected, or is a folder on the way to something that is. */
  reaches(path: BytePath): boolean {
    return this.paths.some((selected) => isWithin(path, selected) || isWithin(selected, path));
  }
}

export function pathInside(root: BytePath, input: PathInput): BytePath {
  const given = toBytePath(input);
  const inside = isAbsolute(given) ? relative(root, given) : normalize(given);
  const names = inside.split(sep).filter((name) => name !== "" && name !== ".");
  if (given === "" || names[0] === ".." || isAbsolute(inside)) {
    throw new CoppiceError("usage", `"${toText(given)}" is not a path inside the workspace.`, {
      hint: `Give a path below ${toText(root)}.`,
    });
  }
  return names.join("/");
}
