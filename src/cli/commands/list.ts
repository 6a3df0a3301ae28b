import stringWidth from "fast-string-width";
import type { RemovedWorkspace, WorkspaceInfo } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { type Paint, plain } from "../terminal.js";
import { count, section, wordPath } from "../wording.js";

const LONGEST_LABEL = 40;
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

export async function list(cli: Invocation, { removed }: { removed?: boolean }): Promise<Reply> {
  const { paint } = cli.terminal;
  const result = await (await cli.project()).listWorkspaces({ ...cli.options, caller: cli.call.pid });
  if (removed) {
    if (result.removed.length === 0) return { result, aside: ["No workspace has been removed."] };
    return { result, lines: table(["NAME", "BRANCH", "REMOVED"], result.removed.map(removedRow), paint) };
  }
  const here = cli.findTop();
  const rows = result.workspaces.map((info) => row(info, info.path === here, paint));
  const overlaps = section(
    "\nChanged in more than one workspace:",
    result.overlaps,
    (overlap) => `${wordPath(overlap)}  ${paint("dim", plain(overlap.workspaces.join(", ")))}`,
  );
  const aside = result.workspaces.flatMap(({ name, state, problem }) =>
    state === "missing"
      ? [`${name}: its folder is gone. \`coppice recover ${name}\` brings it back.`]
      : problem
        ? [`${name}: ${problem}`]
        : [],
  );
  const headings = ["  NAME", "BRANCH", "UNCOMMITTED", "AHEAD/BEHIND", "PORT", "STATE", "LAST TURN"];
  return { result, lines: [...table(headings, rows, paint), ...overlaps], aside: aside.map(plain) };
}

function row(info: WorkspaceInfo, isCurrent: boolean, paint: Paint): string[] {
  const { uncommitted, ahead, behind, state, lastTurn, runningTurns } = info;
  const lines = `${paint("green", `+${uncommitted.additions}`)} ${paint("red", `-${uncommitted.deletions}`)}`;
  const states = [
    state === "idle" ? paint("dim", state) : paint(state === "in-use" ? "yellow" : "red", state.replace("-", " ")),
    info.locked && "locked",
    info.landed && paint("green", "landed"),
  ];
  const running = runningTurns.at(-1);
  const when = running ? "running" : lastTurn && wordAge(lastTurn.time);
  return [
    `${isCurrent ? "*" : " "} ${paint("bold", plain(info.name))}`,
    plain(info.branch ?? (info.commit ? `(${info.commit.slice(0, 10)})` : "")),
    uncommitted.files > 0 ? `${count(uncommitted.files, "file")} ${lines}` : "",
    [ahead && `↑${ahead}`, behind && `↓${behind}`].filter(Boolean).join(" "),
    String(info.port ?? ""),
    states.filter(Boolean).join(", "),
    when ? `${paint("dim", when)} ${shorten(plain((running ?? lastTurn)?.label ?? ""))}` : "",
  ];
}

function removedRow({ name, checkpoint, branch, removedAt }: RemovedWorkspace): string[] {
  return [plain(`${name}@${checkpoint}`), plain(branch ?? "(detached)"), wordAge(removedAt)];
}

function table(headings: readonly string[], rows: readonly string[][], paint: Paint): string[] {
  const widths = headings.map((heading, at) =>
    Math.max(heading.length, ...rows.map((cells) => stringWidth(cells[at] ?? ""))),
  );
  const align = (cells: readonly string[]) =>
    cells
      .map((cell, at) => cell + " ".repeat((widths[at] ?? 0) - stringWidth(cell)))
      .join("  ")
      .trimEnd();
  return [paint("dim", align(headings)), ...rows.map(align)];
}

function wordAge(time: string): string {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = UNITS.find(([, length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[1])} ${unit[0]} ago` : "just now";
}

function shorten(text: string): string {
  const characters = [...text];
  return characters.length > LONGEST_LABEL ? `${characters.slice(0, LONGEST_LABEL - 1).join("")}…` : text;
}
