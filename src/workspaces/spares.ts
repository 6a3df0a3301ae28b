import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { capture } from "../checkpoints/capture.js";
import { CoppiceError, ifExists } from "../core/errors.js";
import { type OperationOptions, Pace, throwIfAborted } from "../core/pace.js";
import { readHead, sameHead } from "../git/head.js";
import { type GitLocation, gitAt, locateCheckout, readLine } from "../git/location.js";
import type { Oid } from "../git/objects.js";
import { type WaitOptions, withLock } from "../store/lock.js";
import type { Store } from "../store/store.js";
import { findBelongings, type Survey } from "./belongings.js";
import { type Copies, copyDependencies } from "./carry.js";
import type { ProjectContext } from "./context.js";
import { isDamage } from "./read-back.js";
import { entryAt } from "./registry.js";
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
  /** The tree of its working files. */
  readonly files?: Oid;
}

type Spare = Readiness & Prepared;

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
      const spare = await claimSpare(context, store, id);
      if (spare === undefined || (await keepIfWorkedIn(context, spare, options))) continue;
      if (at >= wanted) await spare.staging.discard();
      else {
        const commit = await spare.staging.orDiscard(() => requireBase(context));
        const prepared = await bringTo(context, spare, commit, options);
        if (prepared) await makeReady(context, prepared, commit, options);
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
): Promise<Prepared | undefined> {
  for (const id of Staging.readyIds(store)) {
    const spare = await claimSpare(context, store, id);
    if (spare === undefined) continue;
    // Its files are looked at only where some would be replaced.
    const isAsWanted = isAt(spare, commit) && spare.shape === shapeOf(context) && (await hasOwnHead(spare));
    if (!isAsWanted && (await keepIfWorkedIn(context, spare, options))) continue;
    const prepared = await bringTo(context, spare, commit, options);
    if (prepared) return prepared;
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

async function claimSpare(context: ProjectContext, store: Store, id: string): Promise<Spare | undefined> {
  const staging = await Staging.claim(context, store, id);
  if (staging === undefined) return undefined;
  try {
    const readiness: Readiness = JSON.parse(readFileSync(staging.readyFile, "utf8"));
    // In a copy of the project, it still belongs to the original.
    if (locateCheckout(staging.path)?.commonDir === context.repository.commonDir) return { ...readiness, staging };
  } catch {}
  await staging.discard();
  return undefined;
}

/** Spares show in `git worktree list`, so someone may have used one. It then becomes a workspace of its own. */
async function keepIfWorkedIn(context: ProjectContext, spare: Spare, options: WaitOptions): Promise<boolean> {
  const { staging } = spare;
  try {
    if ((await hasOwnHead(spare)) && (await hasOwnFiles(spare, options))) return false;
    const entry = entryAt(context.layout, staging.id, "worktree");
    await staging.moveTo(entry, "new", [{ kind: "write", path: staging.readyFile }], options);
    return true;
  } catch (error) {
    staging.release();
    throw error;
  }
}

function isAt(spare: Spare, commit: Oid): boolean {
  return spare.commit === commit && spare.submodules?.kind !== "failed";
}

async function hasOwnHead({ staging, commit }: Spare): Promise<boolean> {
  return sameHead(await readHead(staging.location, staging.git), { commit });
}

async function hasOwnFiles({ staging, files }: Spare, options: WaitOptions): Promise<boolean> {
  try {
    return files === undefined || files === (await readFiles(staging, options));
  } catch (error) {
    if (isDamage(error)) return false;
    throw error;
  }
}

async function readFiles(staging: Staging, options: WaitOptions): Promise<Oid> {
  const session = staging.openSession(staging.recordsName);
  const present = await session.locked(options, (held) => capture(held, { full: true })).finally(() => session.close());
  return present.snapshot.files.tree;
}

/** One that cannot be brought there is discarded. That is no reason to fail: the caller makes a checkout of its own. */
async function bringTo(
  context: ProjectContext,
  spare: Spare,
  commit: Oid,
  options: CheckoutOptions,
): Promise<Prepared | undefined> {
  const { staging } = spare;
  const update = async () => {
    rmSync(staging.readyFile);
    if (spare.shape !== shapeOf(context)) return undefined;
    if (isAt(spare, commit)) return spare;
    // Git would leave the folder of a submodule that has gone, and files as the old attributes made them.
    const rules = ["diff-tree", "--quiet", "-r", spare.commit, commit, "--", ".gitmodules", "*.gitattributes"];
    if ((await staging.git.run(rules, { accept: "any" })).exitCode !== 0) return undefined;
    await staging.checkOut(commit, options);
    return {
      ...spare,
      submodules: await populateSubmodules(staging.location, context.relatives(options.kin), options),
    };
  };
  const prepared = await update().catch(() => undefined);
  if (prepared) return prepared;
  await staging.discard();
  throwIfAborted(options.signal);
  return undefined;
}

function makeReady(context: ProjectContext, spare: Prepared, commit: Oid, options: WaitOptions): Promise<void> {
  const { staging, submodules } = spare;
  return staging.orDiscard(async () => {
    const pace = new Pace(options);
    const request = { source: context.source, destination: staging.path, earlier: spare.copies, pace };
    const belongings = await findBelongings(context.source, staging.path, context.config, pace, spare.survey);
    const { copies } = await copyDependencies(context, request, belongings);
    // Git reads a file as young as its index each time it looks, until the index is written again.
    await staging.git.run(["update-index", "-q", "--refresh", "--ignore-submodules"], { accept: [0, 1] });
    const session = staging.openSession(staging.recordsName);
    await session.warm(options).finally(() => session.close());
    const files = await readFiles(staging, options);
    const { survey } = belongings;
    const readiness: Readiness = { commit, files, shape: shapeOf(context), copies, submodules, survey };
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
