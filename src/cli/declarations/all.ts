import { declareAgents } from "./agents.js";
import { declareCheckpoints } from "./checkpoints.js";
import { declareEvidence } from "./evidence.js";
import { declareHandover } from "./handover.js";
import type { Declare } from "./shared.js";
import { declareTests } from "./tests.js";
import { declareUi } from "./ui.js";
import { declareUpkeep, declareWorkspaces } from "./workspaces.js";

/** In the order that `--help` shows. */
export const DECLARATIONS: readonly Declare[] = [
  declareCheckpoints,
  declareWorkspaces,
  declareHandover,
  declareTests,
  declareEvidence,
  declareAgents,
  declareUi,
  declareUpkeep,
];
