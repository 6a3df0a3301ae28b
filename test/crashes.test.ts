import { expect, test } from "vitest";
import { sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

const DAMAGE = "echo 2 | tee a b new; rm -r dir; echo 2 > dir; git add -A; git commit -qm work; echo 3 > a";
const FILES = { a: "1", b: "1", "dir/c": "1" };
const HALFWAY = { kind: "kill", at: 2, calls: ["renameSync"] };

/** Every step with ALL_FAULTS=1; otherwise every third, to keep the suite quick. */
const STRIDE = process.env.ALL_FAULTS ? 1 : 3;

withAndWithoutWatcher("kill -9 halfway through a restore", (options) => {
  async function killedHalfway() {
    const repo = await sandbox(options, FILES);
    const id = await repo.checkpoint();
    const target = repo.state();
    repo.sh(DAMAGE);
    const damaged = repo.state();
    expect(repo.cli(`restore ${id} --head`, { fault: HALFWAY }).signal).toBe("SIGKILL");
    expect([repo.read("a"), repo.read("b")]).toEqual(["1", "2\n"]);
    return { repo, target, damaged };
  }

  test("is settled by the next command, which says so", async () => {
    const { repo, target, damaged } = await killedHalfway();
    expect(repo.cli("log").stderr).toContain("An interrupted restore has now been finished.");
    expect([repo.state(), repo.exists(".git/index.lock")]).toEqual([target, false]);
    await repo.workspace.undo();
    expect(repo.state()).toEqual(damaged);
  });

  test("never costs an edit made in the meantime", async () => {
    const { repo } = await killedHalfway();
    repo.write({ b: "edited after the crash" });
    expect(await repo.workspace.takeNotices()).toContainEqual(
      expect.objectContaining({ kind: "recovered", paths: [{ path: "b" }] }),
    );
    expect([repo.read("b"), repo.read("dir/c")]).toEqual(["edited after the crash", "1"]);
  });
});

/** Runs `attempt` with a fault at one step after another, until the command gets past the last. */
async function atEachStep(kind, attempt) {
  let at = 1;
  while (await attempt({ kind, at })) at += STRIDE;
  expect(at).toBeGreaterThan(5);
}

function struck({ stderr }) {
  return stderr.includes("[fault at");
}

test.each(["kill", "full"])("a restore that meets a %s at any step ends in the old state or the new", async (kind) => {
  await atEachStep(kind, async (fault) => {
    const repo = await sandbox({}, FILES);
    const id = await repo.checkpoint();
    const target = repo.state();
    repo.sh(DAMAGE);
    const damaged = repo.state();
    const run = repo.cli(`restore ${id} --head`, { fault });
    await repo.workspace.status();
    expect(run.exitCode === 0 ? [target] : [target, damaged], run.stderr).toContainEqual(repo.state());
    expect(repo.sh("find .git -name 'index.*' -o -path '*/tmp/*'"), run.stderr).toBe("");
    await repo.expectSound();
    return struck(run);
  });
});

test.each(["kill", "full"])("a first checkpoint that meets a %s at any step spoils nothing", async (kind) => {
  await atEachStep(kind, async (fault) => {
    const repo = await sandbox({}, { a: "1" });
    repo.sh("git gc -q; echo staged > a; git add a; echo disk > a");
    const run = repo.cli("checkpoint", { fault });
    expect((await repo.workspace.checkpoint()).kind, run.stderr).toMatch(run.stdout ? /unchanged/ : /saved|unchanged/);
    await repo.expectRoundTrip("git reset -q --hard; git gc -q --prune=now");
    return struck(run);
  });
});

test("a `new` that is killed at any step leaves a whole workspace or none", async () => {
  await atEachStep("kill", async (fault) => {
    const repo = await sandbox({}, { a: "1" });
    repo.sh("git gc -q");
    const run = repo.cli("new fix", { fault });
    const fix = await repo.newWorkspace("fix");
    expect(fix.sh("git status --porcelain --branch; git worktree list | wc -l"), run.stderr).toBe("## fix\n2");
    expect(fix.workspace.anchor).toBe(repo.sh("git rev-parse HEAD"));
    return struck(run);
  });
});

test("a turn whose process is killed is closed by the next command", async () => {
  const repo = await sandbox();
  expect(repo.cli(["run", "--", "sh", "-c", "echo work > a.txt; kill -9 $PPID"]).signal).toBe("SIGKILL");
  expect(repo.json("log")).toMatchObject({
    checkpoints: [{ id: 2, turn: { outcome: "interrupted" } }, { id: 1 }],
    notices: [{ kind: "interrupted-turn" }],
  });
  expect(repo.json("run -- true").overlapped).toBe(false);
});
