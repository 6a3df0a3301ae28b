import { isUtf8 } from "node:buffer";
import { CoppiceError } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import {
  count,
  listed,
  section,
  wordCheckpoint,
  wordFile,
  wordHead,
  wordRunningTurn,
  wordSize,
  wordSkipped,
  wordTime,
} from "../wording.js";
import { wordHandover } from "./handover.js";

export async function checkpoint(cli: Invocation, { message }: { message?: string }): Promise<Reply> {
  const result = await (await cli.workspace()).checkpoint({ ...cli.options, label: message });
  const line = result.kind === "saved" ? `Saved checkpoint ${result.id}.` : `Unchanged since checkpoint ${result.id}.`;
  return { result, lines: [line], aside: wordSkipped(result.skipped) };
}

export async function log(cli: Invocation, { limit }: { limit?: number }): Promise<Reply> {
  const { paint } = cli.terminal;
  const result = await (await cli.workspace()).log({ ...cli.options, limit });
  const width = String(result.checkpoints[0]?.id ?? "").length;
  const entries = result.checkpoints.map((info) => ({
    id: String(info.id),
    time: info.time,
    text: wordCheckpoint(info, paint),
  }));
  for (const { time, label, agent, error } of result.missed) {
    const text = `${paint("red", "no checkpoint ")} ${plain(`${label ?? ""} (${agent}: ${error.message})`.trimStart())}`;
    const older = entries.findIndex((entry) => entry.time < time);
    entries.splice(older < 0 ? entries.length : older, 0, { id: "-", time, text });
  }
  for (const turn of result.runningTurns)
    entries.unshift({ id: "-", time: turn.startedAt, text: wordRunningTurn(turn, paint) });
  const lines = entries.map(
    ({ id, time, text }) => `${paint("bold", id.padStart(width))}  ${paint("dim", wordTime(time))}  ${text}`,
  );
  return {
    result,
    lines,
    aside:
      lines.length === 0
        ? ["No checkpoints yet. Take one with `coppice checkpoint`, or `coppice run -- COMMAND`."]
        : [],
  };
}

export async function status(cli: Invocation): Promise<Reply> {
  const { paint } = cli.terminal;
  const result = await (await cli.workspace()).status(cli.options);
  const { head, paused, anchor, checkpoint: last, files, undo, port, store } = result;
  const facts = [
    ["Workspace", `${paint("bold", plain(result.workspace))} in ${plain(result.path)}`],
    ["HEAD", head && wordHead(head) + (paused ? `, in a paused ${paused}` : "")],
    ["Anchor", anchor?.slice(0, 10)],
    [
      "Checkpoint",
      last ? `${last.id}, ${wordTime(last.time)}${last.label ? `, ${plain(last.label)}` : ""}` : "none yet",
    ],
    ...result.runningTurns.map(({ start, label }) => [
      "Running",
      `a turn from ${start}${label ? `, ${plain(label)}` : ""}`,
    ]),
    ["Ports", port === undefined ? "" : `${port} to ${port + 9}`],
    ["Store", store && `${wordSize(store.bytes)} of ${wordSize(store.budget)}`],
    ["Undo", undo && `reverses the last ${undo.operation}, back to checkpoint ${undo.previous}`],
  ].flatMap(([title = "", value]) => (value ? [`${paint("dim", title.padEnd(11))}${value}`] : []));
  const summary =
    files.length > 0
      ? `${count(files.length, "file")} changed since then:`
      : result.changed
        ? "No file has changed since then, but HEAD, the index, a folder or an ignore rule has."
        : "Nothing has changed since then.";
  return {
    result,
    lines: [
      ...facts,
      ...(last ? [summary] : []),
      ...listed(files, (file) => wordFile(file, paint)),
      ...wordSkipped(result.skipped),
      ...wordHandover(result.handover),
    ],
  };
}

export async function show(cli: Invocation, target: string): Promise<Reply> {
  const [, id, path] = /^([^:]+):(.+)$/s.exec(target) ?? [];
  if (id === undefined || path === undefined) {
    throw new CoppiceError("usage", `"${target}" does not name a file in a checkpoint.`, {
      hint: "Write it as ID:PATH, such as 3:src/main.ts.",
    });
  }
  const workspace = await cli.workspace();
  // As in `git show`, a path counts from the top unless it starts with a dot folder.
  const file = /^\.\.?\//.test(path) ? cli.pathIn(workspace, path) : path;
  if (!cli.flags.json)
    return { result: await cli.terminal.stream((output) => workspace.show(id, file, { ...cli.options, output })) };
  const { content, ...info } = await workspace.show(id, file, cli.options);
  const bytes = Buffer.from(content);
  return {
    result: {
      ...info,
      ...(isUtf8(bytes) ? { content: bytes.toString() } : { contentBase64: bytes.toString("base64") }),
    },
  };
}

export async function diff(
  cli: Invocation,
  from: string | undefined,
  to: string | undefined,
  { turn, stat }: { turn?: string; stat?: boolean },
): Promise<Reply> {
  const { terminal } = cli;
  const workspace = await cli.workspace();
  const options = { ...cli.options, from, to, turn, paths: cli.pathsIn(workspace), patch: !stat };
  const result = await (stat || cli.flags.json
    ? workspace.diff(options)
    : terminal.stream((output) => workspace.diff({ ...options, output }), styleOfPatchLine));
  const title = "Changed by a pull or a branch switch, and not counted as this turn's edits:";
  const incoming = section(title, result.incoming, (file) =>
    wordFile(file, stat ? terminal.paint : terminal.paintAside),
  );
  // People take `diff 4` for turn 4's, and would get no word of why it is empty.
  const isUnexplained = result.files.length === 0 && from && !to && cli.host.screen.isTerminal(1);
  const why = plain(`No file has changed since checkpoint ${from}. For a turn's own edits, use --turn.`);
  if (!stat) return { result, aside: isUnexplained ? [why] : incoming };

  const total = (key: "additions" | "deletions") => result.files.reduce((sum, file) => sum + (file[key] ?? 0), 0);
  const summary = `${count(result.files.length, "file")} changed, +${total("additions")} -${total("deletions")}`;
  return { result, lines: [...result.files.map((file) => wordFile(file, terminal.paint)), summary, ...incoming] };
}

function styleOfPatchLine(line: string) {
  if (/^(diff --git |--- (a\/|"a\/|\/dev\/null)|\+\+\+ (b\/|"b\/|\/dev\/null))/.test(line)) return "bold";
  if (line.startsWith("@@")) return "cyan";
  return line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : undefined;
}
