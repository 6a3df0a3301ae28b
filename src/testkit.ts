// For people who test their own agent hosts: nothing here can reach the checkout that the tests run from.
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { Pace } from "./core/pace.js";
import { toBytePath, toText } from "./core/paths.js";
import { pathInside } from "./core/selection.js";
import { deleteTree } from "./files/tree.js";
import { withoutRepositoryVariables } from "./git/environment.js";
import { Git, NO_FILE } from "./git/run.js";
import { requireFolder } from "./workspaces/layout.js";
import { resolveTaskFolder, type Task } from "./workspaces/task-folder.js";

/** Content by path. */
export type Files = Readonly<Record<string, string | Uint8Array>>;

export interface DisposableFolder {
  readonly path: string;
  /** Deletes it, and all that lies beside it, such as its workspaces. It can be repeated. */
  dispose(): Promise<void>;
}

export interface TestRepository extends DisposableFolder {
  write(files: Files): void;
  /** Commits every change, and gives the commit's id. */
  commit(message?: string): Promise<string>;
  /** Runs git there, with an identity and without the user's settings, and gives what it prints. */
  git(...args: string[]): Promise<string>;
}

export interface RepositoryOptions {
  /** The first commit. The default is a README; with no files there is no commit. */
  readonly files?: Files;
  /** The folder's own name. */
  readonly name?: string;
  /** More words for `git init`, such as `--object-format=sha256`. */
  readonly init?: readonly string[];
}

const TEST_ENV = {
  GIT_CONFIG_GLOBAL: NO_FILE,
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ALLOW_PROTOCOL: "file",
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
};

/**
 * Keeps every git that this process starts from climbing into `checkout`, or from inheriting it, as
 * under a git hook. Call it once in the test setup. Git still finds a repository in its own folder.
 */
export function confineGit(checkout: string): void {
  const { env } = process;
  const kept = withoutRepositoryVariables(env);
  for (const name of Object.keys(env)) if (!(name in kept)) delete env[name];
  const ceilings = [requireFolder(checkout), ...(env.GIT_CEILING_DIRECTORIES?.split(delimiter) ?? [])];
  env.GIT_CEILING_DIRECTORIES = [...new Set(ceilings)].join(delimiter);
}

/** An empty folder, alone in a temporary one. */
export function createFolder(name = "project"): DisposableFolder {
  const base = realpathSync.native(mkdtempSync(join(tmpdir(), "coppice-")));
  mkdirSync(join(base, name));
  return { path: join(base, name), dispose: () => deleteTree(toBytePath(base), new Pace()) };
}

/** A real repository on branch `main`. */
export async function createRepository(options: RepositoryOptions = {}): Promise<TestRepository> {
  const { files = { "README.md": "# Test\n" }, name, init = [] } = options;
  const folder = createFolder(name);
  const inside = new Git({ cwd: folder.path, env: { ...TEST_ENV, GIT_CEILING_DIRECTORIES: dirname(folder.path) } });
  const git = async (...args: string[]) => (await inside.run(args)).stdout.toString().trimEnd();
  const write = (changed: Files) => {
    for (const [path, content] of Object.entries(changed)) {
      const file = join(folder.path, toText(pathInside(toBytePath(folder.path), path)));
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, content);
    }
  };
  const commit = async (message = "Test") => {
    await git("add", "--all");
    await git("commit", "--quiet", "--allow-empty", "--message", message);
    return git("rev-parse", "HEAD");
  };
  try {
    await git("init", "--quiet", "--initial-branch=main", ...init);
    write(files);
    if (Object.keys(files).length > 0) await commit("first");
  } catch (error) {
    await folder.dispose();
    throw error;
  }
  return { ...folder, git, write, commit };
}

/** As `resolveTaskFolder`, but a task with no folder, workspace or project gets a disposable repository in place of an error. */
export async function taskFolderForTest(task: Task, options?: RepositoryOptions): Promise<DisposableFolder> {
  if ((task.folder ?? task.workspace ?? task.project) === undefined) return createRepository(options);
  return { path: resolveTaskFolder(task), dispose: async () => {} };
}
