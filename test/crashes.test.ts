import { describe, expect, test } from "vitest";
import { expectAllOrNothing } from "./support/crash-matrix.js";
import { sandbox, withAndWithoutWatcher } from "./support/sandbox.js";

const DAMAGE = "echo 2 | tee a b new; rm -r dir; echo 2 > dir; git add -A; git commit -qm work; echo 3 > a";
const FILES = { a: "1", b: "1", "dir/c": "1" };
const HALFWAY = { kind: "kill", at: 2, calls: ["renameSync"] };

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

const branches = (repo) => ({ look: () => repo.sh("git for-each-ref refs/heads") });

/** A project with a submodule and dependencies, and a workspace with every kind of work. */
async function busyProject() {
  const repo = await sandbox({}, { ...FILES, ".gitignore": "node_modules\n*.log\n" });
  repo.withRemote();
  repo.sh(
    "git submodule -q add ../origin.git sub; git commit -qm sub; git push -q; mkdir -p node_modules/x; touch node_modules/x/y .env",
  );
  const fix = await repo.newWorkspace();
  await fix.turn(`${DAMAGE}; echo kept > out.log`);
  return { repo, fix };
}

describe("a kill or a full disk at any step leaves the old state or the new", {
  timeout: (process.env.ALL_FAULTS ?? process.env.SAMPLES) ? 0 : 120_000,
}, () => {
  test("of a first checkpoint", async () => {
    const repo = await sandbox({}, { a: "1" });
    repo.sh("git gc -q; echo staged > a; git add a; echo disk > a");
    const look = async (project) => {
      const root = project.workspace("root");
      return (await root.log()).checkpoints.length > 0 && (await root.show(1, "a")).content.toString();
    };
    await expectAllOrNothing(repo, "checkpoint", { look });
  });

  test.each(["restore 1 --head", "revert 2"])("of %s", async (command) => {
    const repo = await sandbox({}, FILES);
    await repo.turn(DAMAGE);
    await expectAllOrNothing(repo, command, branches(repo));
  });

  test.each(["new other", "new other --clone", "new other --from fix@2", "remove fix"])("of %s", async (command) => {
    const { repo } = await busyProject();
    await expectAllOrNothing(repo, command, branches(repo));
  });

  test("of new from a spare", async () => {
    const { repo } = await busyProject();
    await repo.project.spares(1);
    await expectAllOrNothing(repo, "new other --base fix", branches(repo));
  });

  test("of recover", async () => {
    const { repo } = await busyProject();
    await repo.project.removeWorkspace("fix");
    await repo.project.gc();
    repo.sh("git branch -qD fix; git gc -q --prune=now");
    await expectAllOrNothing(repo, "recover fix", branches(repo));
  });

  test("of recover, where the folder was deleted by hand", async () => {
    const { repo, fix } = await busyProject();
    await repo.project.close();
    repo.sh(`rm -rf '${fix.path}'`);
    await expectAllOrNothing(repo, "recover fix", branches(repo));
  });

  test("of gc", async () => {
    const { repo, fix } = await busyProject();
    await repo.turn("echo 2 > a");
    await repo.project.removeWorkspace("fix");
    const look = async (project) => ({
      ids: (await project.workspace("root").log()).checkpoints.map(({ id }) => id),
      saved: (await project.workspace("root").show(`${fix.workspace.name}@3`, "a")).content.toString(),
    });
    await expectAllOrNothing(repo, "gc --forget root@1", { look });
  });

  test("of send", async () => {
    const { repo } = await busyProject();
    const look = () => repo.sh("git ls-remote origin 'refs/coppice/*' | cut -f2");
    await expectAllOrNothing(repo, "-w fix send", { look });
  });

  test("of receive", async () => {
    const { repo, fix } = await busyProject();
    await fix.workspace.send();
    const other = await repo.beside("colleague").open();
    await other.project.receive("fix");
    await fix.turn("echo 4 > a; git commit -qam more; echo 5 > b");
    await fix.workspace.send();
    await repo.project.close();
    await expectAllOrNothing(other, "receive fix", branches(other));
  });

  test("of land", async () => {
    const { repo, fix } = await busyProject();
    fix.commit();
    repo.write({ "coppice.toml": '[land]\ncheck = "test -f new"\n' });
    await expectAllOrNothing(repo, "land fix", branches(repo));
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
