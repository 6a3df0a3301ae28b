import { join } from "node:path";
import { readSettingsFile } from "./settings-file.js";

/** The settings of `coppice.toml`, where their names are written with dashes. */
export interface Config {
  /** The checkout whose `coppice.toml` and `.worktreeinclude` hold for the whole project. It is no setting. */
  readonly folder: string;
  /** Ignored folders that can be rebuilt, beyond the well-known ones, as gitignore patterns. */
  readonly caches: readonly string[];
  /** Larger files are skipped. */
  readonly maxFileMib: number;
  /** A workspace with more is refused. */
  readonly maxFiles: number;
  /** A shell command that makes a new workspace ready. */
  readonly setup?: string;
  /** A shell command that runs before a workspace is removed. */
  readonly teardown?: string;
  readonly store: { readonly budgetMib: number; readonly keepDays: number };
  readonly handover: { readonly remote: string; readonly sendAfterTurn: boolean; readonly deepenSeconds: number };
  readonly land: { readonly check?: string; readonly require: readonly string[]; readonly timeoutMinutes: number };
  readonly test: {
    readonly runner?: string;
    readonly command?: string;
    readonly setup?: string;
    readonly startupSeconds: number;
    readonly files: readonly string[];
    readonly workers?: number;
    readonly timings?: string;
    readonly timeoutMinutes?: number;
  };
  readonly evidence: {
    readonly include: readonly string[];
    readonly exclude: readonly string[];
    readonly maxMib: number;
    readonly keepDays: number;
  };
  readonly agents: { readonly checkpointTools: boolean };
}

export const MIB = 2 ** 20;
export const DAY_MS = 86_400_000;

const DEFAULTS: Omit<Config, "folder"> = {
  caches: [],
  maxFileMib: 512,
  maxFiles: 2_000_000,
  store: { budgetMib: 5120, keepDays: 30 },
  handover: { remote: "origin", sendAfterTurn: false, deepenSeconds: 60 },
  land: { require: [], timeoutMinutes: 60 },
  test: { files: [], startupSeconds: 0.1 },
  evidence: { include: [], exclude: [], maxMib: 2048, keepDays: 7 },
  agents: { checkpointTools: false },
};

const FILE = "coppice.toml";

export function readConfigText(folder: string): string | undefined {
  return readSettingsFile(join(folder, FILE));
}

export async function loadConfig(folder: string, text = readConfigText(folder)): Promise<Config> {
  if (text === undefined) return { ...DEFAULTS, folder };
  return (await import("./config-file.js")).parseConfig(join(folder, FILE), text, { ...DEFAULTS, folder });
}
