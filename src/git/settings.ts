import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { toText } from "../core/paths.js";
import type { GitLocation } from "./location.js";
import type { ObjectFormat } from "./objects.js";
import type { Git } from "./run.js";

/** The parts of a repository's git config that decide what a checkpoint covers. */
export interface GitSettings {
  readonly format: ObjectFormat;
  readonly ignoreCase: boolean;
  readonly excludesFile: string;
  /** Where `core.worktree` puts the working files. */
  readonly workTree?: string;
  /** Files beyond the standard ones that these settings depend on. */
  readonly sources: readonly string[];
}

const KEYS =
  "^(core\\.excludesfile|core\\.ignorecase|core\\.worktree|extensions\\.objectformat|include(if\\..*)?\\.path)$";

export async function readSettings(location: GitLocation, git: Git): Promise<GitSettings> {
  const fields = await git.fields(["config", "-z", "--show-origin", "--get-regexp", KEYS], { accept: [0, 1] });
  const values = new Map<string, string>();
  const sources = new Set<string>();
  for (let at = 0; at < fields.length; at += 2) {
    const origin = resolve(location.workTree, toText(`${fields[at]}`).replace(/^file:/, ""));
    const [key = "", value = "true"] = toText(`${fields[at + 1]}`).split("\n");
    values.set(key, value);
    sources.add(origin);
    if (key.startsWith("include")) sources.add(resolve(dirname(origin), expandHome(value)));
    if (key.startsWith("includeif.onbranch:")) sources.add(join(location.gitDir, "HEAD"));
  }
  const workTree = values.get("core.worktree");
  const excludesFile = values.get("core.excludesfile") ?? join(userConfigFolder(), "ignore");
  return {
    format: values.get("extensions.objectformat") === "sha256" ? "sha256" : "sha1",
    ignoreCase: /^(true|yes|on|1)$/i.test(values.get("core.ignorecase") ?? ""),
    excludesFile: resolve(location.workTree, expandHome(excludesFile)),
    workTree: workTree && location.gitDir === location.commonDir ? resolve(location.gitDir, workTree) : undefined,
    sources: [...sources],
  };
}

/** The files in which git looks for config, whether or not they exist. */
export function standardConfigFiles({ gitDir, commonDir }: GitLocation): string[] {
  const { GIT_CONFIG_SYSTEM, GIT_CONFIG_GLOBAL } = process.env;
  return [
    GIT_CONFIG_SYSTEM ?? "/etc/gitconfig",
    GIT_CONFIG_GLOBAL ?? join(homedir(), ".gitconfig"),
    join(userConfigFolder(), "config"),
    join(commonDir, "config"),
    join(gitDir, "config.worktree"),
  ];
}

function userConfigFolder(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git");
}

function expandHome(path: string): string {
  return path.startsWith("~/") ? join(homedir(), path.slice(2)) : path;
}
