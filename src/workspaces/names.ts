import { ROOT_WORKSPACE } from "../checkpoints/locked-workspace.js";
import { CoppiceError } from "../core/errors.js";

const LONGEST_NAME = 60;
const PART = /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.+-]*$/u;

/** A name is a folder, a branch and part of a ref at once, so it must suit all three. */
export function isWorkspaceName(name: string): boolean {
  const suits = (part: string) => PART.test(part) && !/\.\.|\.$|\.lock$/.test(part);
  return (
    Buffer.byteLength(name) <= LONGEST_NAME &&
    name !== "HEAD" &&
    name !== ROOT_WORKSPACE &&
    name.split("/").every(suits)
  );
}

export function requireWorkspaceName(name: string): void {
  if (typeof name === "string" && isWorkspaceName(name)) return;
  if (name === ROOT_WORKSPACE) {
    throw new CoppiceError("usage", `"${name}" is the name of the project's own checkout.`, {
      hint: "Choose another name.",
    });
  }
  throw new CoppiceError("usage", `"${name}" cannot be the name of a workspace.`, {
    hint: `Use a branch name of up to ${LONGEST_NAME} bytes, made of letters, digits and "_.+-/", such as fix-login.`,
  });
}
