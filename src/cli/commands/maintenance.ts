import type { Dropped, GcOptions, GcResult } from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count, listed, wordSize } from "../wording.js";

const WHY_DROPPED: Record<Dropped["reason"], string> = {
  age: "old",
  budget: "over the budget",
  forgotten: "as asked",
};

const WHY_INCOMPLETE: Partial<Record<GcResult["kind"], string[]>> = {
  partial: ["A test run is going on, so nothing was packed or dropped."],
  "over-budget": [
    "The store is still over its budget, since what is left may be the only copy of some work.",
    "hint: Give up removed workspaces with `coppice gc --forget NAME`, or raise store.budget-mib in coppice.toml.",
  ],
};

export async function gc(cli: Invocation, flags: GcOptions): Promise<Reply> {
  const result = await (await cli.project()).gc({ ...cli.options, ...flags });
  const { kind, dropped, before, after, budget, archives, expiredRuns } = result;
  const verb = kind === "dry-run" ? "would drop" : "dropped";
  const lines = [
    `Checkpoints take ${wordSize(after)} of ${wordSize(budget)}${before > after ? `, down from ${wordSize(before)}` : ""}.`,
    ...listed(dropped, ({ workspace, ids, reason }) =>
      plain(
        `${verb} ${count(ids.length, "checkpoint")} of ${workspace}, from ${ids[0]} to ${ids.at(-1)} (${WHY_DROPPED[reason]})`,
      ),
    ),
    ...(expiredRuns.length > 0 ? [`  ${verb} the expired evidence of ${count(expiredRuns.length, "test run")}`] : []),
    ...(archives.count > 0
      ? [`The archives of ${count(archives.count, "removed workspace")} take ${wordSize(archives.bytes)}.`]
      : []),
  ];
  const aside = WHY_INCOMPLETE[kind];
  return { result, lines, aside, exitCode: aside ? Exit.incomplete : Exit.done };
}

export async function doctor(cli: Invocation, flags: { dryRun?: boolean }): Promise<Reply> {
  const { paint } = cli.terminal;
  const result = await (await cli.project()).doctor({ ...cli.options, ...flags });
  const lines = result.findings.flatMap(({ repaired, message, hint }) => [
    `${repaired ? paint("green", "repaired:") : paint("red", "problem:")} ${plain(message)}`,
    ...(repaired ? [] : [`  ${plain(hint ?? "Without --dry-run, `doctor` repairs it.")}`]),
  ]);
  return {
    result,
    lines: result.kind === "healthy" ? ["All is well."] : lines,
    exitCode: result.kind === "unwell" ? Exit.incomplete : Exit.done,
  };
}
