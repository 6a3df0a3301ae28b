import type { Allocation, CreateOptions, DependencyState, Project, ScriptResult } from "../../index.js";
import { Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { count } from "../wording.js";

const OPENINGS = { created: "Created workspace", reused: "Reused workspace", "dry-run": "Would use workspace" };
const SLOW_MS = 1000;

export async function create(
  cli: Invocation,
  name: string,
  flags: CreateOptions & { dryRun?: boolean },
): Promise<Reply> {
  const project = await cli.project();
  // With -w, the current HEAD is that workspace's.
  const isRelative = cli.flags.workspace !== undefined && (flags.base ?? flags.from) === undefined;
  const base = isRelative
    ? ((await (await cli.workspace()).status(cli.options)).head?.commit ?? undefined)
    : flags.base;
  if (!flags.dryRun) return allocate(cli, project, name, { ...flags, base });
  const result = await project.planWorkspace(name, { ...cli.options, ...flags, base });
  return { result, lines: [wordAllocation(result)] };
}

export async function allocate(cli: Invocation, project: Project, name: string, flags: CreateOptions = {}) {
  const start = performance.now();
  const result = await project.createWorkspace(name, { ...scriptOptions(cli), ...flags });
  const { kind, type, spare, onAnchor, mirror, submodules, setup, replaced, withheld = [] } = result;
  const wasSlow =
    kind === "created" &&
    type === "worktree" &&
    !spare &&
    setup?.kind !== "done" &&
    performance.now() - start > SLOW_MS;
  const remarks = [
    onAnchor === "no" &&
      "HEAD has left the anchor. If that was a rebase by hand, accept it with `coppice rebase --adopt`.",
    onAnchor === "unknown" &&
      "Whether HEAD still descends from the anchor cannot be told from the history that is here.",
    mirror?.kind === "stale" && `The mirror is stale, so remote branches may be behind: ${mirror.reason}`,
    submodules?.kind === "failed" && `Not all submodules could be checked out: ${submodules.message}`,
    withheld.length > 0 &&
      `Not carried over, being unreadable or not ignored on this branch: ${withheld.map(({ path }) => path).join(", ")}`,
    replaced !== undefined &&
      `The checkout that was there held nothing unpublished, and is archived as ${name}@${replaced}.`,
    kind === "reused" &&
      (flags.base ?? flags.from ?? flags.clone) &&
      "It exists already, so --base, --from and --clone have no effect.",
    ...wordReadiness(result),
    wasSlow &&
      (await project.spares()).wanted === 0 &&
      "hint: After `coppice spares 2`, a new workspace is ready at once.",
  ];
  const aside = remarks.flatMap((remark) => (remark ? [plain(remark)] : []));
  return {
    result,
    lines: [wordAllocation(result)],
    aside,
    exitCode: setup?.kind === "failed" ? Exit.incomplete : Exit.done,
  };
}

/** For an operation that may run a setup or teardown command, whose output goes to standard error. */
export function scriptOptions(cli: Invocation) {
  const onOutput = (chunk: Uint8Array) => {
    cli.terminal.clearProgress();
    process.stderr.write(chunk);
  };
  return { ...cli.cancellable(), onOutput };
}

export function wordReadiness({
  dependencies,
  setup,
}: {
  dependencies?: DependencyState;
  setup?: ScriptResult;
}): string[] {
  const isStale = dependencies === "stale" && setup?.kind !== "done";
  const stale = isStale
    ? ["Its dependencies are stale: they are for another lockfile, or could not all be read. Install them again."]
    : [];
  if (setup?.kind === "failed")
    return [
      ...stale,
      `The setup command failed with exit code ${setup.exitCode}. \`coppice new\` with the same name tries it again.`,
    ];
  return [...stale, ...wordUntrusted("setup", setup)];
}

export function wordUntrusted(setting: string, result: ScriptResult | undefined): string[] {
  return result?.kind === "untrusted"
    ? [`The ${setting} command was not run, since it needs \`coppice trust\`: ${result.command}`]
    : [];
}

function wordAllocation({ kind, name, path, branch, anchor, base, port }: Allocation): string {
  const at = anchor?.slice(0, 10);
  const start = at && `from ${base && base !== anchor ? `${base} at ${at}` : at}`;
  const details = [branch === null ? "detached" : `branch ${branch}`, start, port && `port ${port}`].filter(Boolean);
  return plain(`${OPENINGS[kind]} ${name} (${details.join(", ")}) in ${path}`);
}

export async function spares(cli: Invocation, wanted: number | undefined, flags: { dryRun?: boolean }): Promise<Reply> {
  const result = await (await cli.project()).spares(wanted, { ...cli.options, ...flags });
  const line =
    result.kind === "dry-run"
      ? `Would keep ${count(result.wanted, "spare")}.`
      : result.wanted === 0
        ? "No spares are kept. `coppice spares N` keeps N ready."
        : `${result.ready} of ${count(result.wanted, "spare")} ready.`;
  return { result, lines: [line] };
}

export async function trust(cli: Invocation, flags: { revoke?: boolean; dryRun?: boolean }): Promise<Reply> {
  const result = await (await cli.project()).trust({ ...cli.options, ...flags });
  const commands = Object.entries(result.commands).map(([setting, command]) => `  ${setting} = ${plain(command)}`);
  if (commands.length === 0) return { result, lines: ["coppice.toml has no setup or teardown command."] };
  const state = flags.revoke ? "untrusted" : "trusted until they change";
  return { result, lines: [`These commands ${result.kind === "dry-run" ? "would be" : "are"} ${state}:`, ...commands] };
}
