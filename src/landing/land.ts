import { CoppiceError } from "../core/errors.js";
import { named } from "../core/paths.js";
import type { Oid } from "../git/objects.js";
import { short } from "../handover/anchor.js";
import { checkMessage } from "../handover/commit-edits.js";
import type { Conflict } from "../handover/form/carry.js";
import { together } from "../handover/form/workbench.js";
import { makeReceipt } from "../handover/receipt.js";
import type { ProjectContext } from "../workspaces/context.js";
import { build, settleWork } from "./candidate.js";
import { check } from "./check.js";
import { withLease } from "./lease.js";
import type { Candidate, LandOptions, LandResult } from "./public.js";
import { Target } from "./target.js";

interface Queue {
  readonly context: ProjectContext;
  readonly target: Target;
  readonly command: string | readonly string[];
  readonly options: LandOptions;
  /** In a dry run, where the target would be by now. */
  imagined?: Oid;
}

type Verdict = Omit<Candidate, "name">;

/** How often a candidate is checked again because the target has moved. */
const MOST_ATTEMPTS = 5;
/** What these say is wrong with one candidate; any other failure would meet the rest too. */
const REFUSALS = ["refused", "unreachable", "busy", "too-large", "not-found"];

/** Lands each workspace in turn. The target only ever moves to a commit that has passed the check. */
export async function land(
  context: ProjectContext,
  names: readonly string[],
  options: LandOptions,
): Promise<LandResult> {
  const command = options.check ?? context.config.land.check;
  if (!Array.isArray(names) || names.length === 0)
    throw new CoppiceError("usage", "No workspace is named.", { hint: "For example: coppice land fix-login" });
  checkMessage(options.message);
  const target = await Target.find(context, options.into);
  for (const name of names) context.session(name);
  if (command === undefined || !(typeof command === "string" ? command.trim() : command[0])) {
    throw new CoppiceError("usage", "There is no check to run, and nothing lands untested.", {
      hint: 'Set check = "npm test" under [land] in coppice.toml, or give a command after `--`.',
    });
  }
  const queue: Queue = { context, target, command, options };
  const candidates: Candidate[] = [];
  for (const name of new Set<string>(names)) {
    const candidate = { name, ...(await landOne(queue, name).catch(asRefusal)) };
    candidates.push(candidate);
    options.onCandidate?.(candidate);
  }
  const held = candidates.filter(({ kind }) => kind === "landed" || kind === "already-landed").length;
  const kind = options.dryRun ? "dry-run" : held === candidates.length ? "landed" : held > 0 ? "partial" : "not-landed";
  const receipt = candidates.findLast((candidate) => candidate.kind === "landed")?.receipt;
  return { kind, target: target.name, commit: await target.tip(), candidates, receipt };
}

async function landOne(queue: Queue, name: string): Promise<Verdict> {
  const { context, target, options } = queue;
  const { signal, onProgress } = options;
  const head = await settleWork(context, name, options);
  if (options.dryRun) return attempt(queue, name, head, Infinity);
  const store = await context.requireStore(options);
  const lease = { capMs: context.config.land.timeoutMinutes * 60_000, signal, onProgress };
  for (let attempts = 1; ; attempts++) {
    const verdict = await withLease(store, target.name, lease, (deadline) => attempt(queue, name, head, deadline));
    if (verdict.kind !== "overtaken" || attempts === MOST_ATTEMPTS) return verdict;
  }
}

async function attempt(queue: Queue, name: string, head: Oid, deadline: number): Promise<Verdict> {
  const { context, target, command, options } = queue;
  const { signal, onProgress } = options;
  const actual = await target.tip();
  const tip = queue.imagined ?? actual;
  const built = await build(context, name, { target, tip, head }, options);
  if (built.kind === "already-landed") return { kind: built.kind, message: `${target.name} has all of its commits.` };
  if (built.kind === "conflict") return conflictWith(target.name, built);

  const move = { from: actual, to: built.commit, candidate: name, signal, onProgress };
  const uncommitted = `uncommitted work in the checkout of ${target.name}`;
  // A check can take an hour, so whatever would stop the landing is found first.
  const [source, rehearsal] = await together(
    makeReceipt(target.project.git.online(), { ...built, base: tip, head: built.commit }),
    target.advance({ ...move, dryRun: true }),
  );
  if (rehearsal.kind === "conflict") return conflictWith(uncommitted, rehearsal);
  const overtaken = { kind: "overtaken", message: `${target.name} kept moving, and was left alone.` } as const;
  if (rehearsal.kind === "overtaken") return overtaken;
  if (options.dryRun) {
    queue.imagined = built.commit;
    return { kind: "ready", message: `It merges cleanly into ${target.name}, and would be checked.`, receipt: source };
  }

  const { snapshot } = built;
  const { facts, failure } = await check(context, { name, snapshot, command, deadline, signal, onProgress });
  const receipt = { ...source, ...facts };
  if (failure) return { ...failure, receipt };
  const moved = await target.advance(move);
  if (moved.kind === "conflict") return { ...conflictWith(uncommitted, moved), receipt };
  if (moved.kind === "overtaken") return { ...overtaken, receipt };
  const message = `It passed, and ${target.name} is now at ${short(built.commit)}.`;
  return { kind: "landed", message, receipt, blocked: moved.blocked?.length ? moved.blocked : undefined };
}

function conflictWith(other: string, { paths }: Conflict): Verdict {
  return { kind: "conflict", message: `It conflicts with ${other}.`, conflicts: paths.map(named) };
}

function asRefusal(error: unknown): Verdict {
  if (error instanceof CoppiceError && REFUSALS.includes(error.code))
    return { kind: "refused", message: `${error.message} ${error.hint}` };
  throw error;
}
