import type {
  ChangeReport,
  HandoverStatus,
  LeftBehind,
  RebaseOptions,
  Receipt,
  ReceiveOptions,
  ReceiveOutcome,
  ReceiveResult,
  SendOptions,
  SendResult,
  SubmitOptions,
} from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count, section, WHY_SKIPPED, wordPath, wordReport } from "../wording.js";

const WHY_LEFT: Record<LeftBehind["reason"], string> = {
  ...WHY_SKIPPED,
  ignored: "ignored",
  private: "private",
  repository: "a repository of its own",
  "forbidden-name": "git forbids this name",
};

const WITHHELD = "Withheld, for a paused operation, or a file that is private, ignored or filtered today";

const RECEIVE_EXITS: Partial<Record<ReceiveOutcome | "partial" | "dry-run", number>> = {
  "ancestry-unknown": Exit.incomplete,
  unreachable: Exit.incomplete,
  partial: Exit.incomplete,
  "remote-predates-allocation": Exit.refused,
};

const STATUS_WORDS: Record<HandoverStatus["kind"], (remote: string) => string> = {
  "never-sent": () => "never sent",
  sent: (remote) => `sent to ${remote}`,
  unsent: (remote) => `${remote} lacks some of it`,
  overtaken: (remote) => `another machine has sent to ${remote} since; \`coppice receive\` takes that`,
  vanished: (remote) => `the hand-over is no longer on ${remote}`,
  unknown: (remote) => `${remote} cannot be reached`,
};

export async function send(cli: Invocation, flags: SendOptions): Promise<Reply> {
  const workspace = await cli.workspace();
  const result = await workspace.send({ ...cli.cancellable(), ...flags });
  const { history, strandedRef } = result;
  const lines = [
    plain(wordSending(result, workspace.name, flags)),
    ...(history?.sent.length ? [`With ${count(history.sent.length, "earlier checkpoint")}.`] : []),
    ...(history?.withheld.length ? [`${WITHHELD}: checkpoint ${history.withheld.join(", ")}`] : []),
    ...wordReplaced(strandedRef),
    ...(result.kind === "unchanged" ? [] : section("Untracked files:", result.untracked, wordPath)),
    ...wordLeft("Left on this machine:", result.left),
  ];
  return { result, lines, exitCode: result.kind === "partial" ? Exit.incomplete : Exit.done };
}

export async function receive(cli: Invocation, name: string, flags: ReceiveOptions): Promise<Reply> {
  const result = await (await cli.project()).receive(name, { ...cli.cancellable(), ...flags });
  const { kind, path, imported } = result;
  const lines = [
    ...(result.created && kind !== "dry-run" ? [plain(`Created workspace ${name} in ${path}`)] : []),
    ...wordArrival(cli, result),
    ...(imported?.length ? [`Added ${count(imported.length, "checkpoint")} from the sender's history.`] : []),
  ];
  const hint =
    path === null
      ? `Pass --base with the commit that the work starts from, or choose another name.`
      : `To put this workspace's work in its place: coppice -w ${plain(name)} ${result.source === "branch" ? "submit" : "send"} --replace`;
  const aside = kind === "remote-predates-allocation" ? [`hint: ${hint}`] : [];
  return { result, lines, aside, exitCode: RECEIVE_EXITS[kind] };
}

export async function rebase(cli: Invocation, onto: string | undefined, flags: RebaseOptions): Promise<Reply> {
  const result = await (await cli.workspace()).rebase({ ...cli.cancellable(), ...flags, onto });
  const { kind, conflictingCommit, replayed, dropped } = result;
  const base = result.anchor.slice(0, 10);
  if (kind === "unchanged") return { result, lines: [`The anchor is ${base} already.`] };
  if (kind === "conflict") {
    const subject = conflictingCommit
      ? `Commit ${conflictingCommit.slice(0, 10)} conflicts`
      : "Uncommitted edits conflict";
    const lines = section(`${subject} with ${base}, so nothing was changed:`, result.conflicts, wordPath);
    const byHand = `git rebase --autostash --onto ${base} ${result.previousAnchor?.slice(0, 10)}`;
    return {
      result,
      lines,
      aside: [`hint: Run \`${byHand}\`, resolve, then \`coppice rebase --adopt ${base}\`.`],
      exitCode: Exit.conflict,
    };
  }
  if (flags.adopt) return { result, lines: [`The anchor ${kind === "dry-run" ? "would be" : "is now"} ${base}.`] };
  const subject = `${count(replayed, "commit")} onto ${base}${dropped > 0 ? ` (it has ${dropped} more already)` : ""}`;
  const lines = wordReport(result as ChangeReport & typeof result, ["Rebased", "rebase"], subject, cli.terminal.paint);
  return { result, lines, exitCode: kind === "partial" ? Exit.incomplete : Exit.done };
}

export async function submit(cli: Invocation, flags: SubmitOptions): Promise<Reply> {
  const result = await (await cli.workspace()).submit({ ...cli.cancellable(), ...flags });
  const { kind, branch, remote, pullRequest } = result;
  const opening = {
    submitted: `Pushed ${branch} to ${remote}.`,
    unchanged: `${remote} has ${branch} already.`,
    "dry-run": `Would push ${branch} to ${remote}.`,
  };
  const lines = [
    ...section(kind === "dry-run" ? "Would commit:" : "Committed:", result.committed, wordPath),
    ...wordLeft("Not committed:", result.left),
    plain(opening[kind]),
    ...(kind === "dry-run" ? [] : wordReceipt(result.receipt)),
    ...wordReplaced(result.strandedRef),
    ...(pullRequest ? [plain(`${pullRequest.kind === "opened" ? "Opened" : "Open already:"} ${pullRequest.url}`)] : []),
  ];
  return { result, lines };
}

export function wordHandover(handover: HandoverStatus | undefined): string[] {
  if (handover === undefined || (handover.kind === "never-sent" && !handover.unsent)) return [];
  const { kind, remote, unsent } = handover;
  const verdict = !unsent ? "Nothing unsent" : kind === "unknown" ? "Perhaps unsent work" : "Unsent work";
  return [plain(`${verdict}: ${STATUS_WORDS[kind](remote)}.`)];
}

function wordSending({ kind, remote }: SendResult, name: string, flags: SendOptions): string {
  if (kind === "dry-run")
    return flags.delete ? `Would take ${name} off ${remote}.` : `Would send ${name} to ${remote}.`;
  if (kind === "deleted") return `Took ${name} off ${remote}.`;
  if (kind === "no-remote-work") return `${remote} has no hand-over of ${name}.`;
  if (kind === "unchanged") return `${remote} has all of ${name} already.`;
  return `${kind === "partial" ? "Partly sent" : "Sent"} ${name} to ${remote}. On the other machine: coppice receive ${name}`;
}

function wordArrival({ terminal }: Invocation, result: ReceiveResult): string[] {
  const { kind, outcome = kind, name, remote, message } = result;
  if (result.files === undefined) return [plain(message)];
  const report = result as ChangeReport & ReceiveResult;
  if (outcome !== "realigned")
    return wordReport(report, ["Received", "receive"], plain(`${name} from ${remote}`), terminal.paint);
  return [
    ...wordReport(report, ["Realigned", "realign"], plain(`${name}, whose HEAD had left its anchor`), terminal.paint),
    `Commits that no remote has: ${result.unpushed}. Nothing was replayed, and nothing received.`,
  ];
}

function wordReceipt({ base, head, tree, patchSha256 }: Receipt): string[] {
  return [`  base   ${base}`, `  head   ${head}`, `  tree   ${tree}`, `  patch  sha256:${patchSha256}`];
}

function wordLeft(title: string, left: readonly LeftBehind[]): string[] {
  return section(title, left, (item) => `${wordPath(item)} (${WHY_LEFT[item.reason]})`);
}

function wordReplaced(strandedRef: string | undefined): string[] {
  return strandedRef === undefined ? [] : [plain(`The old tip is kept on ${strandedRef}`)];
}
