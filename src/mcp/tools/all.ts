import type { Tool } from "../tool.js";
import { CHECKPOINT_TOOLS } from "./checkpoints.js";
import { HANDOVER_TOOLS } from "./handover.js";
import { TEST_TOOLS } from "./tests.js";
import { WORKSPACE_TOOLS } from "./workspaces.js";

export const TOOLS: Readonly<Record<string, Tool>> = {
  ...CHECKPOINT_TOOLS,
  ...WORKSPACE_TOOLS,
  ...HANDOVER_TOOLS,
  ...TEST_TOOLS,
};
