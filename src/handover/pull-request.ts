import { CoppiceError, hasErrno } from "../core/errors.js";
import { toText } from "../core/paths.js";
import { runTree } from "../core/process-tree.js";
import { withoutRepositoryVariables } from "../git/environment.js";
import type { Git } from "../git/run.js";
import type { Receipt, SubmitResult } from "./public.js";

export interface PullRequest {
  readonly git: Git;
  readonly folder: string;
  readonly branch: string;
  readonly receipt: Receipt;
  readonly signal: AbortSignal | undefined;
}

/** Opens a pull request for a branch that has been pushed, unless one is open. */
export async function openPullRequest(request: PullRequest): Promise<SubmitResult["pullRequest"]> {
  const { git, branch, receipt } = request;
  // A stranger's fork may have a branch of the same name.
  const own = `.[] | select((.isCrossRepository | not) or .headRefOid == "${receipt.head}") | .url`;
  const fields = "url,isCrossRepository,headRefOid";
  const open = await askGh(request, ["list", "--head", branch, "--state", "open", "--json", fields, "--jq", own]);
  if (open !== undefined) return { kind: "existing", url: open };

  const range = `${receipt.base}..${receipt.head}`;
  const subjects = (await git.lines(["log", "--reverse", "--no-show-signature", "--format=%s", range, "--"])).map(
    toText,
  );
  const body = [
    ...subjects.slice(0, 100).map((subject) => `- ${subject}`),
    "",
    "```",
    ...(["base", "head", "tree", "patchSha256"] as const).map((key) => `${key} ${receipt[key]}`),
    "```",
  ].join("\n");
  const url = await askGh(request, ["create", "--head", branch, "--title", subjects[0] || branch, "--body", body]);
  if (url !== undefined) return { kind: "opened", url };
  throw notOpened("gh named no pull request");
}

/** The address that gh prints, if any. */
async function askGh({ folder, signal }: PullRequest, args: readonly string[]): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  const { exitCode, tail } = await runTree(["gh", "pr", ...args], {
    cwd: folder,
    env: { ...withoutRepositoryVariables(process.env), GH_PROMPT_DISABLED: "1" },
    signal,
    onOutput: (chunk, stream) => void (stream === "stdout" && chunks.push(chunk)),
  }).catch((error) => Promise.reject(hasErrno(error, "ENOENT") ? notOpened("gh is not on the PATH") : error));
  if (exitCode !== 0) throw notOpened(`gh failed: ${tail.trim().replace(/\s*\n\s*/g, " ")}`);
  return /https?:\/\/[^\s"]+/.exec(`${Buffer.concat(chunks)}`)?.[0];
}

function notOpened(why: string): CoppiceError {
  return new CoppiceError("unreachable", `The branch was pushed, but no pull request was opened: ${why}`, {
    hint: "Install the GitHub CLI and run `gh auth login`, then repeat `coppice submit --pr`.",
  });
}
