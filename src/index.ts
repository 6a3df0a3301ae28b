export type { ChangedFile } from "./checkpoints/diff.js";
export type {
  CheckpointInfo,
  CheckpointResult,
  HeadInfo,
  History,
  RunningTurn,
  SkippedPath,
} from "./checkpoints/history.js";
export type { ChangeReport } from "./checkpoints/restore/apply.js";
export type { RestoreResult, UndoResult } from "./checkpoints/restore/restore.js";
export type { RevertResult } from "./checkpoints/restore/revert.js";
export type { Notice } from "./checkpoints/state.js";
export type * from "./checkpoints/turns/public.js";
export type { Config } from "./core/config.js";
export { CoppiceError, type ErrorCode, explain } from "./core/errors.js";
export type { Output } from "./core/output.js";
export type { OperationOptions, Progress } from "./core/pace.js";
export type { NamedPath } from "./core/paths.js";
export { exitCodeOf } from "./core/process-tree.js";
export type { PathInput } from "./core/selection.js";
export * from "./evidence/public.js";
export type * from "./handover/public.js";
export type * from "./landing/public.js";
export type * from "./maintenance/public.js";
export {
  type CreatedWorkspace,
  initProject,
  openProject,
  type Project,
  type ProjectOptions,
} from "./project.js";
export type { WorkspaceStatus } from "./status.js";
export * from "./test-runs/public.js";
export type {
  CheckpointId,
  CheckpointOptions,
  DiffOptions,
  DiffResult,
  LabelOptions,
  PathOptions,
  ShowResult,
  Workspace,
} from "./workspace.js";
export * from "./workspaces/hooks/public.js";
export * from "./workspaces/public.js";
