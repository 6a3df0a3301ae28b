import type {
  ChangedFile,
  ChangeReport,
  CheckpointInfo,
  HeadInfo,
  NamedPath,
  RunningTurn,
  SkippedPath,
} from "../index.js";
import { type Paint, plain } from "./terminal.js";

const MOST_LISTED = 20;

export const WHY_SKIPPED: Record<ChangeReport["blocked"][number]["reason"], string> = {
  special: "a socket, device or FIFO",
  unreadable: "cannot be read",
  "too-large": "over the size limit",
  changing: "changed while it was being read",
  repository: "holds a .git, or is one",
  unwritable: "cannot be written",
};

const WHY_LEFT: Record<ChangeReport["left"][number]["reason"], string> = {
  ignored: "ignored",
  private: "private",
  repository: "a repository made later",
  skipped: "cannot be saved",
  sparse: "outside the checkpoint's sparse checkout",
};

const STATUS_STYLE = {
  added: "green",
  created: "green",
  deleted: "red",
  modified: "yellow",
  replaced: "yellow",
  renamed: "cyan",
} as const;

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

export function wordSize(bytes: number): string {
  const step = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return step === 0 ? `${bytes} B` : `${(bytes / 1024 ** step).toFixed(1)} ${"KMG"[step - 1]}iB`;
}

/** Indented lines for the first few items. */
export function listed<T>(items: readonly T[], word: (item: T) => string, most = MOST_LISTED): string[] {
  const lines = items.slice(0, most).map((item) => `  ${word(item)}`);
  return items.length > most ? [...lines, `  … and ${items.length - most} more (--json lists all)`] : lines;
}

export function section<T>(title: string, items: readonly T[], word: (item: T) => string): string[] {
  return items.length === 0 ? [] : [title, ...listed(items, word)];
}

export function wordPath({ path }: NamedPath): string {
  return plain(path);
}

export function wordHead({ branch, commit }: HeadInfo): string {
  const at = commit?.slice(0, 10) ?? "no commit yet";
  return branch === null ? `detached at ${at}` : `${plain(branch)} (${at})`;
}

export function wordSkipped(skipped: readonly SkippedPath[]): string[] {
  return section("Not saved:", skipped, (item) => `${wordPath(item)} (${WHY_SKIPPED[item.reason]})`);
}

export function wordFile(file: ChangedFile, paint: Paint): string {
  const name = file.from ? `${wordPath(file.from)} → ${wordPath(file)}` : wordPath(file);
  const remarks = [
    file.additions ? paint("green", `+${file.additions}`) : "",
    file.deletions ? paint("red", `-${file.deletions}`) : "",
    file.binary ? "(binary)" : "",
    file.private ? "(private)" : "",
    file.skipped ? `(${WHY_SKIPPED[file.skipped]})` : "",
    file.mode ? `(mode ${file.mode.from.toString(8)} → ${file.mode.to.toString(8)})` : "",
  ];
  return [paint(STATUS_STYLE[file.status], file.status.padEnd(8)), name, ...remarks.filter(Boolean)].join(" ");
}

export function wordCheckpoint({ reason, label, turn, paused }: CheckpointInfo, paint: Paint): string {
  const remarks = [
    ...(turn ? wordOrigin(turn) : []),
    turn?.exitCode ? `exit ${turn.exitCode}` : turn?.outcome !== "completed" && turn?.outcome,
    turn?.nested && "nested",
    turn?.overlapped && "overlapped",
    paused && `paused ${paused}`,
  ];
  return logEntry(reason === "manual" ? "checkpoint" : reason.replace("-", " "), label, remarks, paint);
}

export function wordRunningTurn(turn: RunningTurn, paint: Paint): string {
  return logEntry("running", turn.label, wordOrigin(turn), paint);
}

function wordOrigin({ agent, conversation, start }: Omit<RunningTurn, "label">): (string | undefined)[] {
  return [agent && plain(`${agent} ${conversation?.slice(0, 8)}`), `from ${start}`];
}

function logEntry(what: string, label: string | undefined, remarks: readonly unknown[], paint: Paint): string {
  const remark = remarks.filter(Boolean).join(", ");
  const parts = [what.padEnd(14), label && plain(label), remark && paint("dim", `(${remark})`)];
  return parts.filter(Boolean).join(" ").trimEnd();
}

export function wordTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace("T", " ");
}

/** `action` is what was done, and what a dry run would do, such as ["Restored", "restore"]. */
export function wordReport(
  report: ChangeReport & { kind: string },
  action: readonly [string, string],
  subject: string,
  paint: Paint,
): string[] {
  const { kind, files, head, previous } = report;
  const opening =
    kind === "dry-run" ? `Would ${action[1]}` : kind === "partial" ? `Partly ${action[0].toLowerCase()}` : action[0];
  const parts = [
    files.length > 0 && count(files.length, "file"),
    report.indexChanged && "the index",
    head && "HEAD",
  ].filter(Boolean);
  return [
    `${opening} ${subject}: ${parts.join(", ") || "no file differs"}.`,
    ...listed(files, (file) => `${paint(STATUS_STYLE[file.action], file.action.padEnd(8))} ${wordPath(file)}`),
    ...(head ? [`HEAD: ${wordHead(head.from)} → ${wordHead(head.to)}`] : []),
    ...report.stranded.map(({ ref, commits }) => `${count(commits, "commit")} left behind, kept on ${plain(ref)}`),
    ...section(
      "These have lost their .git. For a submodule, run `git submodule update --init`, then restore again:",
      report.withoutGit,
      wordPath,
    ),
    ...section("Left in place:", report.left, (item) => `${wordPath(item)} (${WHY_LEFT[item.reason]})`),
    ...section(
      paint("red", "Could not be put back:"),
      report.blocked,
      (item) => `${wordPath(item)} (${WHY_SKIPPED[item.reason]})`,
    ),
    ...(previous === undefined
      ? []
      : [paint("dim", `The state before is checkpoint ${previous}; \`undo\` goes back to it.`)]),
  ];
}
