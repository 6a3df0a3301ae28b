import type { ErrorCode } from "../index.js";

export const Exit = {
  done: 0,
  fault: 1,
  usage: 2,
  notFound: 3,
  refused: 4,
  conflict: 5,
  busy: 6,
  incomplete: 7,
} as const;

export const EXIT_FOR_ERROR: Record<ErrorCode, number> = {
  usage: Exit.usage,
  "bad-config": Exit.usage,
  "git-missing": Exit.usage,
  "not-a-project": Exit.notFound,
  "not-found": Exit.notFound,
  refused: Exit.refused,
  "store-too-new": Exit.refused,
  conflict: Exit.conflict,
  busy: Exit.busy,
  unreachable: Exit.incomplete,
  "too-large": Exit.incomplete,
  aborted: Exit.incomplete,
  "disk-full": Exit.fault,
  "file-system": Exit.fault,
  "git-failed": Exit.fault,
  damaged: Exit.fault,
  unexpected: Exit.fault,
};

export const EXIT_HELP = `
Exit codes:
  0  done                          4  refused, to protect work
  1  tests failed, or a fault      5  conflict
  2  usage or configuration        6  busy
  3  not found, or not a project   7  incomplete, unreachable or unknown
  run exits with its command's code.`;
