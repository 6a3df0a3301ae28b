import { CoppiceError, type RecoverOptions, type RemoveOptions, type RemoveResult } from "../../index.js";
import { EXIT_FOR_ERROR, Exit } from "../exit-codes.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";
import { listed, wordPath } from "../wording.js";
import { scriptOptions, wordReadiness, wordUntrusted } from "./create.js";
import { askShellToEnter } from "./shell.js";

const MOST_ARCHIVED_NAMED = 5;

export async function remove(
  cli: Invocation,
  names: string[],
  { landed, ...flags }: RemoveOptions & { landed?: boolean },
): Promise<Reply> {
  if (names.length > 0 === Boolean(landed))
    throw new CoppiceError("usage", "`remove` takes either names or --landed.", {
      hint: "For example: coppice remove fix",
    });
  const project = await cli.project();
  const here = cli.findTop();
  const result = await project.removeWorkspaces(landed ? "landed" : names, { ...scriptOptions(cli), ...flags });
  const { removed, kept } = result;
  const [first] = kept;
  if (first && names.length === 1) throw new CoppiceError(first.code, first.message, first);
  if (!flags.dryRun && removed.some(({ path }) => path === here)) askShellToEnter(project.path);
  const aside = [
    ...removed.flatMap(({ teardown }) => wordUntrusted("teardown", teardown)),
    ...removed.flatMap(wordSetAside),
    ...kept.flatMap(({ name, message, hint }) => [`Kept ${name}: ${message}`, `hint: ${hint}`]),
    ...(removed.length + kept.length === 0 ? ["No workspace has landed."] : []),
  ];
  const exitCode = first === undefined ? Exit.done : removed.length > 0 ? Exit.incomplete : EXIT_FOR_ERROR[first.code];
  return {
    result: names.length === 1 ? { ...removed[0], ...result } : result,
    lines: removed.flatMap(wordRemoval),
    aside: aside.map(plain),
    exitCode,
  };
}

function wordRemoval({ kind, name, branch, branchDeleted, archived }: RemoveResult): string[] {
  const isDone = kind === "removed";
  const fate =
    branch === null
      ? ""
      : branchDeleted
        ? ` and branch ${branch}, which holds nothing unlanded`
        : `, keeping branch ${branch}`;
  const line = isDone
    ? `Removed ${name}${fate}. \`coppice recover ${name}\` brings it back.`
    : `Would remove ${name}${fate}.`;
  const extras = listed(archived, (path) => `archived ${wordPath(path)}`, MOST_ARCHIVED_NAMED);
  return [plain(line), ...extras];
}

function wordSetAside({ name, setAside }: { name: string; setAside?: string }): string[] {
  return setAside ? [`The files that were in the place of ${name} are now in ${setAside}`] : [];
}

export async function recover(cli: Invocation, name: string, flags: RecoverOptions): Promise<Reply> {
  const project = await cli.project();
  const result = await project.recoverWorkspace(name, { ...scriptOptions(cli), ...flags });
  const { kind, checkpoint, leftBranch, setup } = result;
  const line = `${kind === "dry-run" ? "Would recover" : "Recovered"} ${result.name}${checkpoint ? ` at checkpoint ${checkpoint}` : ""} in ${result.path}`;
  const aside = [
    ...(leftBranch ? [`HEAD is detached, since branch ${leftBranch} has moved on or is checked out elsewhere.`] : []),
    ...wordSetAside(result),
    ...wordReadiness(result),
  ];
  return {
    result,
    lines: [plain(line)],
    aside: aside.map(plain),
    exitCode: setup?.kind === "failed" ? Exit.incomplete : Exit.done,
  };
}
