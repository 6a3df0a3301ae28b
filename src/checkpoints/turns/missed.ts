import { appendFileSync, mkdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { type ErrorCode, ifExists } from "../../core/errors.js";
import type { Speaker } from "./facts.js";

/** A turn with no checkpoint at its start or its end, because taking one failed. */
export interface MissedTurn extends Speaker {
  readonly kind: "no-checkpoint";
  /** In ISO 8601 form. */
  readonly time: string;
  readonly label?: string;
  readonly error: { readonly code: ErrorCode; readonly message: string };
}

const NEWER = "missed-turns";
const OLDER = "missed-turns.old";
const LARGEST_FILE = 64 * 1024;

/** It uses neither the lock nor the log, since either may be what failed. `folder` holds a workspace's records. */
export function addMissedTurn(folder: string, turn: MissedTurn): void {
  const file = join(folder, NEWER);
  const last = readMissedTurns(folder).find(({ conversation }) => conversation === turn.conversation);
  // Only a prompt brings a label, so this is the end of a turn that is noted already.
  if (turn.label === undefined && last?.label !== undefined && last.error.code === turn.error.code) return;
  mkdirSync(folder, { recursive: true });
  if ((ifExists(() => statSync(file).size) ?? 0) > LARGEST_FILE) renameSync(file, join(folder, OLDER));
  // The line break comes first, so that a line cut short by a full disk spoils no other.
  appendFileSync(file, `\n${JSON.stringify(turn)}`, { flush: true });
}

/** Newest first. */
export function readMissedTurns(folder: string): MissedTurn[] {
  const text = [OLDER, NEWER].map((name) => ifExists(() => readFileSync(join(folder, name), "utf8")) ?? "").join("");
  return text.split("\n").slice(1).flatMap(parseWholeLine).reverse();
}

function parseWholeLine(line: string): MissedTurn[] {
  try {
    return [JSON.parse(line)];
  } catch {
    return [];
  }
}
