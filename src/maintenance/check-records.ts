import { existsSync, readFileSync, rmSync } from "node:fs";
import { listRecorded } from "../checkpoints/ledger-access.js";
import { CoppiceError } from "../core/errors.js";
import type { WaitOptions } from "../store/lock.js";
import type { Store } from "../store/store.js";
import type { ProjectContext } from "../workspaces/context.js";
import { countFile } from "../workspaces/spares.js";
import { Staging } from "../workspaces/staging.js";
import { trustFile } from "../workspaces/trust.js";
import type { Problem } from "./doctor.js";

/** The store's small files. Git needs the first two before anything else can be checked. */
export function* checkSettings({ layout }: ProjectContext, store: Store): Iterable<Problem> {
  for (const { path, repair } of store.findDamagedFiles())
    yield { area: "store", message: `${path} is damaged.`, repair };
  const losses = [
    [trustFile(layout), "the commands of coppice.toml need `coppice trust` again"],
    [countFile(store), "no spares are kept until `coppice spares N`"],
    ...Staging.readyIds(store).map((id) => [Staging.readyFileOf(store, id), "that spare is given up"] as const),
  ] as const;
  for (const [path, loss] of losses.filter(([path]) => !isJson(path) && existsSync(path)))
    yield { area: "store", message: `${path} is damaged, so ${loss}.`, repair: () => rmSync(path, { force: true }) };
}

/** Each workspace's log, and the journal in it. */
export async function* checkLogs(context: ProjectContext, store: Store, options: WaitOptions): AsyncIterable<Problem> {
  for (const name of listRecorded(store)) {
    try {
      const { journal, notices } = await context.withLedger(name, options, async ({ ledger }) => ledger.state);
      for (const { message } of notices.filter(({ kind }) => kind === "damaged-log"))
        yield { area: "store", message, repair: () => dismissDamage(context, name, options) };
      if (journal && context.findWorkspace(name) && context.session(name).isInPlace) {
        const repair = () => context.session(name).locked(options, async () => {});
        yield { area: "journal", message: `A ${journal.undo.operation} in "${name}" was cut short.`, repair };
      }
    } catch (error) {
      if (!(error instanceof CoppiceError) || error.code !== "busy") throw error;
      yield { area: "lock", message: error.message, hint: "The lock ends with its process. Run `doctor` again then." };
    }
  }
}

function dismissDamage(context: ProjectContext, name: string, options: WaitOptions): Promise<void> {
  return context.withLedger(name, options, ({ ledger }) =>
    ledger.commit({ ...ledger.state, notices: ledger.state.notices.filter(({ kind }) => kind !== "damaged-log") }),
  );
}

function isJson(path: string): boolean {
  try {
    JSON.parse(readFileSync(path, "utf8"));
    return true;
  } catch {
    return false;
  }
}
