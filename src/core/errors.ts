export type ErrorCode =
  | "usage"
  | "bad-config"
  | "git-missing"
  | "not-a-project"
  | "not-found"
  | "refused"
  | "store-too-new"
  | "conflict"
  | "busy"
  | "unreachable"
  | "too-large"
  | "aborted"
  | "disk-full"
  | "file-system"
  | "git-failed"
  | "damaged"
  | "unexpected";

/** Every failure that Coppice reports. Programs read `code`; people read `message` and `hint`. */
export class CoppiceError extends Error {
  override readonly name = "CoppiceError";
  readonly code: ErrorCode;
  readonly hint: string;

  constructor(code: ErrorCode, message: string, details: { hint: string; cause?: unknown }) {
    super(message, { cause: details.cause });
    this.code = code;
    this.hint = details.hint;
  }
}

/** Gives any thrown value a code and a way forward. */
export function explain(cause: unknown): CoppiceError {
  if (cause instanceof CoppiceError) return cause;
  const message = cause instanceof Error ? cause.message : String(cause);
  if (hasErrno(cause, "ENOSPC", "EDQUOT", "EFBIG")) {
    return new CoppiceError("disk-full", `The disk has no room left (${message}).`, {
      hint: "Free some space, then try again.",
      cause,
    });
  }
  if (isSystemError(cause)) {
    return new CoppiceError("file-system", `A file operation failed (${message}).`, {
      hint: "Check that the path exists and that you may read and write it.",
      cause,
    });
  }
  return new CoppiceError("unexpected", message, {
    hint: "This is a fault in Coppice. Set COPPICE_DEBUG=1 for a stack trace.",
    cause,
  });
}

/** For the library's edge, which nothing but a CoppiceError may cross. */
export function explained<T>(work: () => Promise<T>): Promise<T> {
  return work().catch((error) => Promise.reject(explain(error)));
}

export function isSystemError(error: unknown): error is NodeJS.ErrnoException & { code: string } {
  return typeof error === "object" && error !== null && "syscall" in error && "code" in error;
}

export function hasErrno(error: unknown, ...codes: string[]): boolean {
  return isSystemError(error) && codes.includes(error.code);
}

/** Runs a file operation, and answers undefined where its path does not exist. */
export function ifExists<T>(operation: () => T): T | undefined {
  try {
    return operation();
  } catch (error) {
    if (hasErrno(error, "ENOENT", "ENOTDIR")) return undefined;
    throw error;
  }
}
