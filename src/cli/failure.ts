import { type ErrorCode, explain } from "../index.js";

/** How every front end tells a program of a failure. */
export interface Failure {
  readonly kind: "error";
  readonly code: ErrorCode;
  readonly message: string;
  readonly hint: string;
}

export function describeFailure(cause: unknown): Failure {
  const { code, message, hint } = explain(cause);
  return { kind: "error", code, message, hint };
}
