export { type Evidence, verifyEvidence } from "./evidence.js";
export type { ExportOptions, ExportResult } from "./export.js";
export type { EvidenceFile, LeftFile } from "./manifest.js";
export type { Source } from "./receipt.js";
export type { RunEvidence } from "./retention.js";
export type { EvidenceProblem, VerifyOptions, VerifyResult } from "./verify.js";
