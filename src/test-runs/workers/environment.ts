import { existsSync } from "node:fs";
import { delimiter, dirname, join, relative, sep } from "node:path";
import { ancestorsOf } from "../../core/paths.js";
import { type Environment, withoutRepositoryVariables } from "../../git/environment.js";
import { editableInstalls } from "./python.js";
import type { Slot } from "./slots.js";
import { OWNERS_VARIABLE } from "./strays.js";

export interface Surroundings {
  /** The workspace under test. */
  readonly source: string;
  /** The project's own checkout. */
  readonly project: string;
  readonly slot: Pick<Slot, "number" | "checkout" | "scratch">;
  /** The suite's folder within it. */
  readonly folder: string;
  readonly temporaryFolder: string;
  readonly port: number;
  /** From 1. */
  readonly number: number;
  readonly isolateGit: boolean;
}

/** What would tie a test to the command, the turn or the test runner that Coppice itself was started from. */
const OUTER =
  /^(GIT_CONFIG_PARAMETERS|COPPICE_(TURNS|PROJECT)|NODE_TEST_CONTEXT|JEST_WORKER_ID|VITEST(_(MODE|POOL_ID|WORKER_ID))?|OLDPWD)$/;

/** What a runner needs in any checkout: the project's own programs, as `npm test` would have them. */
export function runnerEnvironment(checkout: string, folder: string, outer: Environment): Environment {
  const inherited = Object.entries(withoutRepositoryVariables(outer)).filter(([name]) => !OUTER.test(name));
  const bins = [...new Set([folder, ...ancestorsOf(folder), ""])].map((path) =>
    join(checkout, path, "node_modules/.bin"),
  );
  return { ...Object.fromEntries(inherited), PATH: [...bins, outer.PATH ?? []].flat().join(delimiter) };
}

export function workerEnvironment(place: Surroundings): Environment {
  const { checkout, scratch } = place.slot;
  const { folder, temporaryFolder, port } = place;
  const redirected = Object.entries(process.env).map(([name, value = ""]) => [name, redirect(value, place)]);
  const ceilings = [place.isolateGit ? checkout : dirname(checkout), dirname(temporaryFolder)];
  return {
    ...runnerEnvironment(checkout, folder, Object.fromEntries(redirected)),
    ...pythonPath(place),
    GIT_CEILING_DIRECTORIES: ceilings.join(delimiter),
    TMPDIR: temporaryFolder,
    TMP: temporaryFolder,
    TEMP: temporaryFolder,
    PORT: String(port),
    COPPICE_PORT: String(port),
    COPPICE_WORKSPACE: `test-worker-${place.slot.number}`,
    COPPICE_WORKER: String(place.number),
    PWTEST_CACHE_DIR: join(scratch, "cache", "playwright"),
  };
}

export function ownedBy(env: Environment, token: string): Environment {
  return { ...env, [OWNERS_VARIABLE]: [env[OWNERS_VARIABLE] ?? [], token].flat().join(",") };
}

/** A path into the workspace, as `npm run` and CI systems set many, leads to the same place in the worker. */
function redirect(value: string, { source, slot }: Surroundings): string {
  return value
    .split(delimiter)
    .map((path) => twinOf(path, source, slot.checkout) ?? path)
    .join(delimiter);
}

/** Through an editable install, tests would import the user's files, and not those under test. */
function pythonPath(place: Surroundings): Environment {
  const { source, project, slot } = place;
  const twins = editableInstalls(process.env).flatMap(
    (path) => twinOf(path, source, slot.checkout) ?? twinOf(path, project, slot.checkout) ?? [],
  );
  const own = redirect(process.env.PYTHONPATH ?? "", place);
  return twins.length === 0 ? {} : { PYTHONPATH: [own || [], twins].flat().join(delimiter) };
}

function twinOf(path: string, top: string, checkout: string): string | undefined {
  const twin = `${path}${sep}`.startsWith(top + sep) && join(checkout, relative(top, path));
  return twin && existsSync(twin) ? twin : undefined;
}
