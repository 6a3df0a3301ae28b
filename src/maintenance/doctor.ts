import { statSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../core/errors.js";
import type { OperationOptions } from "../core/pace.js";
import { readLine } from "../git/location.js";
import type { WaitOptions } from "../store/lock.js";
import { hasUnfinishedMoves } from "../store/moves.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "../workspaces/context.js";
import { Staging } from "../workspaces/staging.js";
import { checkObjects } from "./check-objects.js";
import { checkLogs, checkSettings } from "./check-records.js";
import { checkRegistrations } from "./check-registrations.js";
import { failuresOf } from "./upkeep.js";

export interface DoctorOptions extends OperationOptions {
  /** Reports, and repairs nothing. */
  readonly dryRun?: boolean;
}

export interface Finding {
  readonly area: "store" | "lock" | "journal" | "registration";
  readonly message: string;
  readonly repaired: boolean;
  /** What the user can do about one that Coppice cannot repair. */
  readonly hint?: string;
}

export interface DoctorResult {
  /** "unwell" means that some finding is not repaired. */
  readonly kind: "healthy" | "repaired" | "unwell";
  readonly findings: readonly Finding[];
}

/** A problem has either a repair that loses nothing, or a hint. */
export interface Problem extends Omit<Finding, "repaired"> {
  readonly repair?: () => unknown;
}

type Check = (
  context: ProjectContext,
  store: Store,
  options: WaitOptions,
) => AsyncIterable<Problem> | Iterable<Problem>;

const PATIENCE_MS = 5000;
const STALE_LOCK_MS = 10 * 60_000;

/** Each problem is repaired before the next is looked for, since one may cause another. */
export async function examine(context: ProjectContext, options: DoctorOptions): Promise<DoctorResult> {
  const findings: Finding[] = [];
  const waiting = { ...options, lockTimeoutMs: PATIENCE_MS };
  const checks: Check[] = [checkSettings, checkLeftovers, checkRegistrations, checkObjects, checkLogs, checkLocks];
  for (const check of checks) {
    const store = context.findStore();
    for await (const { repair, ...problem } of store ? check(context, store, waiting) : []) {
      try {
        if (!options.dryRun) await repair?.();
        findings.push({ ...problem, repaired: repair !== undefined && !options.dryRun });
      } catch (error) {
        findings.push({ ...problem, repaired: false, hint: `The repair failed: ${explain(error).message}` });
      }
    }
  }
  const kind = findings.length === 0 ? "healthy" : findings.every(({ repaired }) => repaired) ? "repaired" : "unwell";
  return { kind, findings };
}

async function* checkLeftovers(context: ProjectContext, store: Store, options: WaitOptions): AsyncIterable<Problem> {
  if (hasUnfinishedMoves(store))
    yield {
      area: "journal",
      message: "A `new`, `remove` or `recover` was cut short.",
      repair: () => context.settle(options),
    };
  const abandoned = await Staging.sweep(context, store, { dryRun: true });
  if (abandoned > 0)
    yield {
      area: "registration",
      message: `${abandoned} half-made workspace(s) were left behind.`,
      repair: () => Staging.sweep(context, store),
    };
  for (const failure of readLine(failuresOf(store))?.split("\n") ?? [])
    yield {
      area: "store",
      message: `Background work failed at ${failure}`,
      hint: "Fix that, then run `coppice gc` or `coppice spares N`.",
    };
}

/** Coppice's own locks end with their holders. Git's are files, and only their owner may delete them. */
async function* checkLocks(context: ProjectContext, _store: Store, options: WaitOptions): AsyncIterable<Problem> {
  for (const { name } of context.workspaces().filter(({ name }) => context.session(name).isInPlace)) {
    const session = context.session(name);
    const lock = join(session.locate()?.gitDir ?? session.path, "index.lock");
    const stats = session.locate() && statSync(lock, { throwIfNoEntry: false });
    if (stats && readLine(lock)?.startsWith("Held by Coppice"))
      yield {
        area: "lock",
        message: `A Coppice command left ${lock}.`,
        repair: () => session.locked(options, async () => {}),
      };
    else if (stats && stats.mtimeMs < Date.now() - STALE_LOCK_MS)
      yield {
        area: "lock",
        message: `${lock} is over ten minutes old.`,
        hint: "If no git is running there, delete it.",
      };
  }
}
