import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { expect, test } from "vitest";
import { CLI, sandbox } from "../support/sandbox.js";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

async function byName(repo) {
  return Object.fromEntries((await repo.project.listWorkspaces()).workspaces.map((info) => [info.name, info]));
}

test("list shows each workspace's work, and the files that two have changed", async () => {
  const repo = await sandbox({}, { "a.txt": LINES, "b.txt": "" });
  const [auth, docs] = [await repo.newWorkspace("auth"), await repo.newWorkspace("文档", { clone: true })];
  await auth.workspace.turn({ label: "fix login" }, () => auth.sh("sed -i s/1/one/ a.txt"));
  auth.commit();
  auth.sh("seq 3 > new.txt");
  docs.sh("sed -i /9/d a.txt");
  repo.sh("git commit -q --allow-empty -m 1; git commit -q --allow-empty -m 2; git worktree add -q --detach ../theirs");
  expect(repo.screen("list")).toMatchInlineSnapshot(`
    "  NAME    BRANCH        UNCOMMITTED   AHEAD/BEHIND  PORT   STATE  LAST TURN
    * root    main                                             idle
      auth    auth          1 file +3 -0  ↑1 ↓2         PORT  idle   just now fix login
      theirs  (COMMIT)                                     idle
      文档    文档          1 file +0 -1  ↓2            PORT  idle

    Changed in more than one workspace:
      a.txt  auth, 文档
    exit 0"
  `);
  await auth.workspace.turn({}, async () =>
    expect(await repo.project.listWorkspaces()).toMatchObject({
      workspaces: [{}, { state: "in-use" }, {}, {}],
      overlaps: [{ path: "a.txt", workspaces: ["auth", "文档"] }],
    }),
  );
});

test("uncommitted lines are git's, with a stat cache and without, and follow each change", async () => {
  const repo = await sandbox(
    {},
    {
      ".gitattributes": "*.txt text eol=crlf\n",
      ".gitignore": ".env\n",
      "a.txt": LINES,
      gone: "1\n",
      same: "",
      binary: "\0",
    },
  );
  const [warm, cold] = [await repo.newWorkspace("warm"), await repo.newWorkspace("cold")];
  await warm.checkpoint();
  const expectAfter = async (script, uncommitted) => {
    for (const workspace of [warm, cold]) workspace.sh(script);
    const found = await byName(repo);
    expect([found.warm.uncommitted, found.cold.uncommitted], script).toEqual([uncommitted, uncommitted]);
  };
  await expectAfter("touch -d 2001-01-01 same a.txt binary; echo secret > .env", {
    files: 0,
    additions: 0,
    deletions: 0,
  });
  await expectAfter("sed -i s/5/five/ a.txt; rm gone", { files: 2, additions: 1, deletions: 2 });
  await expectAfter("echo 10 >> a.txt", { files: 2, additions: 2, deletions: 2 });
  await expectAfter("sed -i /10/d a.txt; printf 'a\\nb' > new; seq 3 > staged; git add staged", {
    files: 4,
    additions: 6,
    deletions: 2,
  });
  await expectAfter("echo x > same; git add same; : > same", { files: 5, additions: 6, deletions: 2 });
  await expectAfter("git add -A; git commit -qm all", { files: 0, additions: 0, deletions: 0 });
  await expectAfter("git init -q in; touch in/a; seq 2 > x", { files: 2, additions: 2, deletions: 0 });
  await expectAfter("touch in/b; rm x", { files: 1, additions: 0, deletions: 0 });
});

const MERGES = [
  ["a merge", true, "git merge -q --no-ff -m merge fix"],
  ["a squash", true, "git merge -q --squash fix; git commit -qm squash"],
  ["a rebase", true, "git cherry-pick fix~ fix"],
  [
    "a squash whose lines have changed again",
    true,
    "git merge -q --squash fix; git commit -qm squash; sed -i s/one/1st/ a.txt; git commit -qam again",
  ],
  ["a fast-forward", true, "git reset -q --hard fix"],
  ["half of the commits", false, "git cherry-pick fix~"],
  ["the same lines with other spacing", false, "sed -i 's/1/ one/; s/9/nine/' a.txt; git commit -qam alike"],
  [
    "a merge driver's dropping it",
    false,
    "mkdir -p .git/info; echo 'a.txt merge=ours' > .git/info/attributes; git config merge.ours.driver true",
  ],
];

test("work has landed once the main line provably holds all of it", async () => {
  const repo = await sandbox({}, { "a.txt": LINES });
  const fix = await repo.newWorkspace();
  fix.sh("sed -i s/1/one/ a.txt; git commit -qam one; sed -i s/9/nine/ a.txt; git commit -qam nine");
  const fresh = await repo.newWorkspace("fresh");
  const main = repo.sh("sed -i s/5/five/ a.txt; git commit -qam five; git rev-parse HEAD");
  expect((await byName(repo)).fix).toMatchObject({ landed: false, ahead: 2, behind: 1 });
  for (const [title, landed, script] of MERGES) {
    const objects = repo.sh(`git reset -q --hard ${main}; { ${script}; } > /dev/null
      (cd "${fresh.path}"; git reset -q --hard ${main}~; git merge -q --ff-only main); git count-objects`);
    const expected = { fix: { landed }, fresh: { landed: false }, root: { landed: false } };
    expect([await byName(repo), repo.sh("git count-objects")], title).toMatchObject([expected, objects]);
  }
});

const COMPLETE = {
  bash: 'COMP_WORDS=(coppice -w fi); COMP_CWORD=2; _coppice; echo "$COMPREPLY"',
  zsh: "compadd() { print -l $found }; words=(coppice -w fi); CURRENT=3; _coppice",
  fish: 'complete -C "coppice -w fi"',
};

test.each(Object.keys(COMPLETE))(
  "in %s, `switch` changes folder, `remove` leaves it, and names complete",
  async (shell) => {
    const repo = await sandbox();
    const fix = await repo.newWorkspace();
    repo.write({ "../bin/coppice": `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"\n` });
    chmodSync(repo.at("../bin/coppice"), 0o755);
    const load = shell === "fish" ? "coppice completion fish | source" : `eval "$(coppice completion ${shell})"`;
    const script = [
      load,
      COMPLETE[shell],
      "coppice switch fix",
      "pwd",
      "coppice remove fix > /dev/null",
      "pwd",
      "coppice switch fix || echo failed",
    ];
    const env = { ...process.env, PATH: `${repo.at("../bin")}:${process.env.PATH}`, LANG: "C.UTF-8" };
    const { stdout, stderr } = spawnSync(shell, ["-c", script.join("\n")], { cwd: repo.path, env, encoding: "utf8" });
    expect(stdout, stderr).toBe(`fix\n${fix.path}\n${repo.path}\nfailed\n`);
  },
);

test("completion knows commands, flags and removed workspaces; `path` prints just the folder", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  await repo.newWorkspace("old");
  await repo.project.removeWorkspace("old");
  const complete = (line) =>
    repo
      .cli(["complete", "--", ...line.split(" ")])
      .stdout.split("\n")
      .join(" ")
      .trim();
  expect(["rec", "new x --c", "recover ", "remove fix r", "completion z"].map(complete)).toEqual([
    "recover receive",
    "--clone",
    "old",
    "root",
    "zsh",
  ]);
  expect([repo.cli("path fix").stdout, repo.json("path old").exit]).toEqual([`${fix.path}\n`, 3]);
});

test("the daemon does not count as working in the project", async () => {
  const repo = await sandbox();
  await repo.checkpoint();
  const env = { COPPICE_DAEMON: "1" };
  expect(repo.json("daemon start", { env }).kind).toBe("running");
  const [root] = repo.json("list").workspaces;
  repo.cli("daemon stop", { env });
  expect(root).toMatchObject({ state: "idle", processes: [] });
});
