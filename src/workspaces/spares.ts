import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { statCacheOf } from "../checkpoints/ledger-access.js";
import { Session } from "../checkpoints/session.js";
import { CoppiceError, ifExists } from "../core/errors.js";
import { type OperationOptions, Pace, throwIfAborted } from "../core/pace.js";
import { readHead } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout, readLine } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { findBelongings, type Survey } from "./belongings.js";
import { type Copies, copyDependencies } from "./carry.js";
import type { ProjectContext } from "./context.js";
import { Staging } from "./staging.js";
import { populateSubmodules, type SubmoduleState } from "./submodules.js";

export interface SparesResult {
  readonly kind: "spares" | "dry-run";
  /** How many are to be kept ready. */
  readonly wanted: number;
  readonly ready: number;
}

/** A checkout that is ready to be moved into place. */
export interface Prepared {
  readonly staging: Staging;
  readonly copies?: Copies;
  readonly survey?: Survey;
  readonly submodules?: SubmoduleState;
}

interface Readiness extends Omit<Prepared, "staging"> {
  readonly commit: Oid;
  /** The settings that shaped the checkout. */
  readonly shape: string;
}

export interface CheckoutOptions extends WaitOptions {
  /** The workspace that is being forked, whose submodules may have commits that no other has. */
  readonly kin?: GitLocation;
}

const MOST_SPARES = 64;

export function describeSpares(context: ProjectContext): SparesResult {
  const store = context.findStore();
  const wanted = Number(store && readLine(countFile(store))) || 0;
  return { kind: "spares", wanted, ready: store ? Staging.readyIds(store).length : 0 };
}

/** Keeps `count` spares from now on, and waits until they are ready. */
export async function keepSpares(
  context: ProjectContext,
  count: number,
  options: OperationOptions & { readonly dryRun?: boolean },
): Promise<SparesResult> {
  if (!Number.isInteger(count) || count < 0 || count > MOST_SPARES) {
    throw new CoppiceError("usage", `The number of spares must be a whole number from 0 to ${MOST_SPARES}.`, {
      hint: "Keep as many as you start at once.",
    });
  }
  if (count > 0) await requireBase(context);
  if (options.dryRun) return { ...describeSpares(context), kind: "dry-run", wanted: count };
  const store = await context.requireStore(options);
  writeFileSync(countFile(store), `${count}\n`);
  await fillSpares(context, store, options);
  return describeSpares(context);
}

/** Brings the spares to the wanted number, and each to the project's present commit and dependencies. */
export function fillSpares(context: ProjectContext, store: Store, options: WaitOptions): Promise<void> {
  const waiting = { ...options, lockTimeoutMs: Infinity };
  return withLock(join(store.path, "spares.lock"), "The spares", waiting, async () => {
    const { wanted } = describeSpares(context);
    for (const [at, id] of Staging.readyIds(store).entries()) {
      if (at >= wanted) await (await Staging.claim(context, store, id))?.discard();
      else {
        const commit = await requireBase(context);
        const spare = await takeSpare(context, store, commit, options, [id]);
        if (spare) await makeReady(context, spare, commit, options);
      }
    }
    while (describeSpares(context).ready < describeSpares(context).wanted) {
      const commit = await requireBase(context);
      await makeReady(context, await prepareWorktree(context, store, "spare", commit, options), commit, options);
    }
  });
}

/** A spare, brought to `commit`, if one is ready. */
export async function takeSpare(
  context: ProjectContext,
  store: Store,
  commit: Oid,
  options: CheckoutOptions,
  ids = Staging.readyIds(store),
): Promise<Prepared | undefined> {
  for (const id of ids) {
    const staging = await Staging.claim(context, store, id);
    if (staging === undefined) continue;
    // One that cannot be used is no reason to fail: the caller makes a checkout of its own.
    const spare = await bringTo(context, staging, commit, options).catch(() => undefined);
    if (spare) return spare;
    await staging.discard();
    throwIfAborted(options.signal);
  }
  return undefined;
}

export async function prepareWorktree(
  context: ProjectContext,
  store: Store,
  name: string,
  commit: Oid,
  options: CheckoutOptions,
): Promise<Prepared> {
  const staging = await Staging.create(context, store, name);
  return staging.orDiscard(async () => {
    await staging.addWorktree(commit);
    await staging.checkOut(commit, options);
    return { staging, submodules: await populateSubmodules(staging.location, context.relatives(options.kin), options) };
  });
}

/** Gives a workspace the stat cache that its folder got as a spare. */
export function handOverCache(store: Store, staging: Staging, name: string): void {
  const [from, to] = [statCacheOf(store, staging.recordsName), statCacheOf(store, name)];
  mkdirSync(dirname(to), { recursive: true });
  if (existsSync(from)) renameSync(from, to);
  else rmSync(to, { force: true });
}

async function bringTo(
  context: ProjectContext,
  staging: Staging,
  commit: Oid,
  options: CheckoutOptions,
): Promise<Prepared | undefined> {
  const { shape, commit: at, ...prepared }: Readiness = JSON.parse(readFileSync(staging.readyFile, "utf8"));
  rmSync(staging.readyFile);
  if (shape !== shapeOf(context) || locateCheckout(staging.path) === undefined) return undefined;
  if (at === commit && prepared.submodules?.kind !== "failed") return { ...prepared, staging };
  // Git would leave the folder of a submodule that has gone, and files as the old attributes made them.
  const rules = ["diff-tree", "--quiet", "-r", at, commit, "--", ".gitmodules", "*.gitattributes"];
  if ((await staging.git.run(rules, { accept: "any" })).exitCode !== 0) return undefined;
  await staging.checkOut(commit, options);
  return {
    ...prepared,
    staging,
    submodules: await populateSubmodules(staging.location, context.relatives(options.kin), options),
  };
}

function makeReady(context: ProjectContext, spare: Prepared, commit: Oid, options: WaitOptions): Promise<void> {
  const { staging, submodules } = spare;
  return staging.orDiscard(async () => {
    const request = { source: context.source, destination: staging.path, earlier: spare.copies };
    const pace = new Pace(options);
    const belongings = await findBelongings(context.source, staging.path, context.config, pace, spare.survey);
    const { copies } = await copyDependencies(context, { ...request, pace }, belongings);
    // Git reads a file as young as its index each time it looks, until the index is written again.
    await staging.git.run(["update-index", "-q", "--refresh", "--ignore-submodules"], { accept: [0, 1] });
    const { commonDir } = staging.location;
    const session = new Session(context, { name: staging.recordsName, path: staging.path, commonDir });
    await session.warm(options).finally(() => session.close());
    const readiness: Readiness = { commit, shape: shapeOf(context), copies, submodules, survey: belongings.survey };
    writeFileSync(staging.readyFile, JSON.stringify(readiness));
    staging.release();
  });
}

function shapeOf({ repository: { gitDir, commonDir } }: ProjectContext): string {
  const read = (...path: string[]) => ifExists(() => readFileSync(join(...path), "latin1")) ?? "";
  const settings = read(commonDir, "config").match(
    /^\s*(autocrlf|eol|symlinks|sparsecheckout\w*|smudge|process)\s*=.*/gim,
  );
  const files = [
    read(gitDir, "info/sparse-checkout"),
    read(gitDir, "config.worktree"),
    read(commonDir, "info/attributes"),
  ];
  return JSON.stringify([settings, files]);
}

async function requireBase({ repository }: ProjectContext): Promise<Oid> {
  const { commit } = await readHead(repository, gitAt(repository));
  if (commit !== undefined) return commit;
  throw new CoppiceError("not-found", "The repository has no commit to make a spare from.", {
    hint: "Make a first commit.",
  });
}

export function countFile(store: Store): string {
  return join(store.path, "spares");
}
