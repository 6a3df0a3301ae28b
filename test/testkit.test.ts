import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openProject, resolveTaskFolder } from "../src/index.js";
import { confineGit, createRepository, taskFolderForTest } from "../src/testkit.js";

test("a disposable repository is committed, and goes with its workspaces", async () => {
  const repo = await createRepository({ files: { "src/a.txt": "one" } });
  expect(await repo.git("show", "HEAD:src/a.txt")).toBe("one");
  expect(() => repo.write({ "../outside": "" })).toThrow("not a path inside");
  const project = await openProject(repo.path);
  await project.createWorkspace("fix");
  await project.close();
  await repo.dispose();
  expect(existsSync(dirname(repo.path))).toBe(false);
});

test("a task with no project gets a repository in a test, and an error in production", async () => {
  expect(() => resolveTaskFolder({})).toThrow("no folder");
  const made = await taskFolderForTest({});
  onTestFinished(made.dispose);
  const named = await taskFolderForTest({ project: made });
  await named.dispose();
  expect([named.path, existsSync(join(made.path, ".git"))]).toEqual([made.path, true]);
});

test("once confined, a git that starts below the checkout finds no repository", async () => {
  const repo = await createRepository({ files: { "tmp/.keep": "" } });
  onTestFinished(repo.dispose);
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("GIT_CEILING_DIRECTORIES", process.env.GIT_CEILING_DIRECTORIES);
  vi.stubEnv("GIT_DIR", join(repo.path, ".git"));
  const findsOne = () => spawnSync("git", ["rev-parse", "HEAD"], { cwd: join(repo.path, "tmp") }).status === 0;
  expect(findsOne()).toBe(true);
  confineGit(repo.path);
  expect(findsOne()).toBe(false);
});
