import { realpathSync } from "node:fs";
import { findOnPath } from "../cli/installation.js";
import type { Surroundings } from "./protocol.js";

/** Variables that say where settings and stores are, what git does, or how a time reads. */
const MATTERS = /^(HOME|TZ|XDG_(CONFIG|STATE)_HOME|GIT_.*)$/;

/** Editors and agents set these, and no served command commits, prompts or goes online. The last two are read from each request. */
const HARMLESS =
  /^GIT_(AUTHOR_.*|COMMITTER_.*|.*EDITOR|PAGER|ASKPASS|SSH.*|SSL.*|PS1_.*|TERMINAL_PROMPT|OPTIONAL_LOCKS|CEILING_DIRECTORIES|DISCOVERY_ACROSS_FILESYSTEM)$/;

/** Equal for two processes in which a served command gives the same result. */
export function keyOf({ env, umask, groups }: Surroundings): string {
  const names = Object.keys(env).filter((name) => MATTERS.test(name) && !HARMLESS.test(name));
  const git = findOnPath("git", env).next().value;
  return JSON.stringify([
    names.sort().map((name) => [name, env[name]]),
    git && realpathSync.native(git),
    umask,
    groups,
  ]);
}
