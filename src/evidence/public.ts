export type { CollectResult } from "./collect.js";
export type { EvidenceFile, LeftFile } from "./manifest.js";
export type { Source } from "./receipt.js";
