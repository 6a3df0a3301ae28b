import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { CLI, sandbox, scratchFolder } from "./support/sandbox.js";

const sh = (script, flags = []) => ["run", ...flags, "--", "sh", "-c", script];

/** Runs the command line on a real pseudo-terminal, and types `keys` once "ready" is on it. */
function inTerminal(repo, args, keys = "") {
  const driver = `import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execvp(sys.argv[2], sys.argv[2:])
screen, keys = b"", sys.argv[1].encode()
try:
    while chunk := os.read(terminal, 4096):
        screen += chunk
        if keys and b"ready" in screen: os.write(terminal, keys); keys = b""
except OSError: pass
sys.stdout.buffer.write(screen); sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))`;
  const env = { ...process.env, TERM: "xterm", NO_COLOR: "" };
  const { status, stdout } = spawnSync("python3", ["-c", driver, keys, process.execPath, CLI, ...args], {
    cwd: repo.path,
    env,
    encoding: "utf8",
  });
  return { exitCode: status, screen: stdout };
}

test("a turn, its log and diff, a restore and an undo", async () => {
  const repo = await sandbox({}, { "README.md": "a\n", "docs/guide.md": "guide\n" });
  const steps = [
    sh("sed -i s/a/b/ README.md; rm -r docs", ["-w", "fix"]),
    ...[
      "log",
      "diff --turn 2",
      "diff 1 --stat",
      "show 1:docs/guide.md",
      "restore 1 --dry-run",
      "restore 1",
      "status",
      "undo",
      "revert 2",
      "checkpoint -m reverted",
      "checkpoint",
    ].map((line) => `-w fix ${line}`),
  ];
  const screens = steps.map((args) => `$ coppice ${[args].flat().join(" ")}\n${repo.screen(args)}`).join("\n\n");
  expect(
    screens.replace(/^index \w+\.\.\w+/gm, "index ID..ID").replace(/^Nothing unsent.*\n/m, ""),
  ).toMatchInlineSnapshot(`
    "$ coppice run -w fix -- sh -c sed -i s/a/b/ README.md; rm -r docs
    coppice: Created workspace fix (branch fix, from main at COMMIT, port PORT) in …/my prøject.workspaces/fix
    coppice: Turn 2 changed 2 files. See them: coppice -w fix diff --turn 2
    exit 0

    $ coppice -w fix log
    2  TIME  turn           sh -c 'sed -i s/a/b/ README.md; rm -r docs' (from 1)
    1  TIME  turn start     sh -c 'sed -i s/a/b/ README.md; rm -r docs'
    exit 0

    $ coppice -w fix diff --turn 2
    diff --git a/README.md b/README.md
    index ID..ID 100644
    --- a/README.md
    +++ b/README.md
    @@ -1 +1 @@
    -a
    +b
    diff --git a/docs/guide.md b/docs/guide.md
    deleted file mode 100644
    index ID..ID
    --- a/docs/guide.md
    +++ /dev/null
    @@ -1 +0,0 @@
    -guide
    exit 0

    $ coppice -w fix diff 1 --stat
    modified README.md +1 -1
    deleted  docs/guide.md -1
    2 files changed, +1 -2
    exit 0

    $ coppice -w fix show 1:docs/guide.md
    guide
    exit 0

    $ coppice -w fix restore 1 --dry-run
    Would restore checkpoint 1: 2 files.
      replaced README.md
      created  docs/guide.md
    exit 0

    $ coppice -w fix restore 1
    Restored checkpoint 1: 2 files.
      replaced README.md
      created  docs/guide.md
    The state before is checkpoint 2; \`undo\` goes back to it.
    exit 0

    $ coppice -w fix status
    Workspace  fix in …/my prøject.workspaces/fix
    HEAD       fix (COMMIT)
    Anchor     COMMIT
    Checkpoint 2, TIME, sh -c 'sed -i s/a/b/ README.md; rm -r docs'
    Ports      PORT to PORT
    Store      SIZE of 5.0 GiB
    Undo       reverses the last restore, back to checkpoint 2
    2 files changed since then:
      modified README.md
      added    docs/guide.md
    exit 0

    $ coppice -w fix undo
    Undid the last restore: 2 files.
      replaced README.md
      deleted  docs/guide.md
    The state before is checkpoint 3; \`undo\` goes back to it.
    exit 0

    $ coppice -w fix revert 2
    Reverted turn 2: 2 files.
      replaced README.md
      created  docs/guide.md
    The state before is checkpoint 4; \`undo\` goes back to it.
    exit 0

    $ coppice -w fix checkpoint -m reverted
    Saved checkpoint 5.
    exit 0

    $ coppice -w fix checkpoint
    Unchanged since checkpoint 5.
    exit 0"
  `);
});

test("bad input gets one line, a hint and its exit code, and changes nothing", async () => {
  const repo = await sandbox();
  repo.cli("checkpoint");
  const before = [repo.state(), repo.gitFolder(), repo.json("log")];
  const commands = [
    "restore 9",
    "restore x",
    "restore",
    "restore 1 --",
    "restore 1 --head --files",
    "revert 1",
    "undo",
    "show 1:nope",
    "show 1",
    "diff 1 --turn 1",
    "log -n 0",
    "-w nope log",
    "new ../up",
    "run",
    "-C nowhere log",
    "chekpoint",
  ];
  expect(commands.map((args) => `$ coppice ${args}\n${repo.screen(args)}`).join("\n\n")).toMatchInlineSnapshot(`
    "$ coppice restore 9
    error: Workspace "root" has no checkpoint 9.
    hint: \`coppice log\` lists the checkpoints, which are numbered from 1.
    exit 3

    $ coppice restore x
    error: "x" is not a checkpoint id.
    hint: Give a number from \`coppice log\`, such as 7, or auth@7 for another workspace's.
    exit 2

    $ coppice restore
    error: missing required argument 'id'
    hint: See \`coppice restore --help\`.
    exit 2

    $ coppice restore 1 --
    error: No path follows "--".
    hint: See \`coppice restore --help\`.
    exit 2

    $ coppice restore 1 --head --files
    error: --head cannot be combined with --files or with paths.
    hint: Those restore working files only; leave one out.
    exit 2

    $ coppice revert 1
    error: Checkpoint 1 is not the end of a turn.
    hint: \`coppice log\` shows which checkpoints are turns.
    exit 3

    $ coppice undo
    error: Workspace "root" has nothing to undo.
    hint: \`undo\` reverses a restore, revert, receive, rebase or land. To take back a turn, use \`coppice revert ID\`.
    exit 3

    $ coppice show 1:nope
    error: "nope" is not in checkpoint 1.
    hint: Name one file, by its path from the top of the workspace.
    exit 3

    $ coppice show 1
    error: "1" does not name a file in a checkpoint.
    hint: Write it as ID:PATH, such as 3:src/main.ts.
    exit 2

    $ coppice diff 1 --turn 1
    error: A diff takes either a turn or two ends, not both.
    hint: Leave out --turn, or FROM and TO.
    exit 2

    $ coppice log -n 0
    error: option '-n, --limit <count>' argument '0' is invalid. It must be a whole number above 0.
    hint: See \`coppice log --help\`.
    exit 2

    $ coppice -w nope log
    error: There is no workspace "nope".
    hint: Make one with \`coppice new NAME\`. This project has: root.
    exit 3

    $ coppice new ../up
    error: "../up" cannot be the name of a workspace.
    hint: Use a branch name of up to 60 bytes, made of letters, digits and "_.+-/", such as fix-login.
    exit 2

    $ coppice run
    error: \`run\` needs a command, after \`--\`.
    hint: For example: coppice run -w fix -- npm test
    exit 2

    $ coppice -C nowhere log
    error: There is no folder at …/my prøject/nowhere.
    hint: Check the path.
    exit 3

    $ coppice chekpoint
    error: unknown command 'chekpoint' (Did you mean checkpoint?)
    hint: See \`coppice --help\`.
    exit 2"
  `);
  expect(repo.json("restore 9")).toEqual({
    kind: "error",
    code: "not-found",
    message: expect.any(String),
    hint: expect.any(String),
    exit: 3,
  });
  expect(repo.json("run git commit -m lost")).toMatchObject({ code: "usage", message: expect.stringContaining("--") });
  expect(repo.json("restore --nope")).toMatchObject({ kind: "error", code: "usage", exit: 2 });
  expect([repo.state(), repo.gitFolder(), repo.json("log")]).toEqual(before);
});

test("broken surroundings are named, and nothing is created", async () => {
  const repo = await sandbox();
  const screens = [repo.screen("checkpoint", { env: { PATH: "/nowhere" } }), repo.screen("log", { cwd: ".." })];
  for (const config of ["caches = [", 'cache = ["x"]', 'max-file-mib = "big"']) {
    repo.write({ "coppice.toml": config });
    screens.push(repo.screen("checkpoint"));
  }
  repo.write({ "coppice.toml": "" });
  for (const question of ["log", "status", "diff", "restore 1", "undo"]) repo.cli(question);
  expect(repo.exists(".git/coppice")).toBe(false);
  repo.write({ ".git/coppice/coppice.json": '{"format": 2}' });
  screens.push(repo.screen("checkpoint"));
  expect(repo.sh("ls .git/coppice")).toBe("coppice.json");
  expect(screens.join("\n\n").replace(/(?<=are caches, ).*/, "…")).toMatchInlineSnapshot(`
    "error: git was not found.
    hint: Install git 2.39 or later, and put it on the PATH.
    exit 2

    error: … is not a project.
    hint: Open the top folder of a git repository, or run \`coppice init\` to take checkpoints of a plain folder.
    exit 3

    error: …/my prøject/coppice.toml, line 1: Invalid TOML document: unfinished array.
    hint: Correct that line, and save the file as UTF-8.
    exit 2

    error: …/my prøject/coppice.toml: "cache" is unknown; the settings here are caches, …
    hint: Correct or remove that setting.
    exit 2

    error: …/my prøject/coppice.toml: "max-file-mib" must be a number above 0.
    hint: Correct or remove that setting.
    exit 2

    error: The store in …/my prøject/.git/coppice has format 2; this Coppice reads format 1.
    hint: Upgrade Coppice.
    exit 4"
  `);
});

test("coppice.toml is read as Windows saves it", async () => {
  const repo = await sandbox(
    {},
    { "coppice.toml": "\ufeff# limits\r\nmax-file-mib = 0.001\r\n", large: "x".repeat(2000) },
  );
  expect(repo.json("checkpoint").skipped).toEqual([{ path: "large", reason: "too-large" }]);
});

test("refusals, conflicts, locks and partial restores have their own exit codes", async () => {
  const repo = await sandbox();
  repo.cli(sh("echo turn > a.txt"));
  repo.sh("echo later > a.txt; git commit -qam later");
  expect(repo.json("restore 1")).toMatchObject({ code: "refused", exit: 4 });
  expect(repo.json("revert 2")).toMatchObject({ kind: "conflict", conflicts: [{ path: "a.txt" }], exit: 5 });
  repo.sh("touch .git/index.lock");
  expect(repo.json("restore 1 --files")).toMatchObject({ code: "busy", exit: 6 });
  repo.sh("rm .git/index.lock a.txt; mkfifo a.txt");
  expect(repo.json("restore 1 --files")).toMatchObject({ kind: "partial", exit: 7 });
});

test("the project is searched for upward as git does, and paths count from the folder", async () => {
  const repo = await sandbox();
  expect(repo.json(sh("echo edit | tee b.txt ../a.txt"), { cwd: "src" })).toMatchObject({
    kind: "turn",
    turn: 2,
    exitCode: 0,
  });
  expect(repo.json("-C src restore 1 -- b.txt").files).toEqual([{ path: "src/b.txt", action: "replaced" }]);
  expect(repo.cli("show 2:./b.txt", { cwd: "src" }).stdout).toBe("edit\n");
  expect(repo.json("log", { cwd: "src", env: { GIT_CEILING_DIRECTORIES: repo.path } })).toMatchObject({
    code: "not-a-project",
    exit: 3,
  });
  const fix = await repo.newWorkspace();
  expect(fix.json("status", { cwd: "src" }).workspace).toBe("fix");
  expect(repo.cli("run -w fix -- pwd", { cwd: "src" }).stdout).toBe(`${fix.path}\n`);
});

test("outside a project, run still runs the command and says so, until init", () => {
  const folder = scratchFolder();
  expect(folder.screen(sh("echo 1 > made; exit 3"))).toMatchInlineSnapshot(`
    "coppice: No checkpoint was taken: …/my prøject is not a project. \`coppice init\` makes it one.
    exit 3"
  `);
  expect(folder.json("run -w fix -- touch never")).toMatchObject({ code: "not-a-project" });
  expect(folder.json("init").kind).toBe("initialized");
  expect(folder.json("run -- rm made").turn).toBe(2);
  folder.cli("restore 1");
  expect(Object.keys(folder.files())).toEqual(["made"]);
});

test("run passes input, arguments and the exit code through, and closes a failed turn", async () => {
  const repo = await sandbox();
  const run = repo.cli(
    ["run", "--", "sh", "-c", 'cat > a.txt; echo "$@" "$GIT_DIR"; exit 42', "sh", "--json", "--", "$HOME"],
    { input: "typed", env: { GIT_DIR: "/elsewhere" } },
  );
  expect(run).toMatchObject({ exitCode: 42, stdout: "--json -- $HOME \n" });
  expect(repo.cli("show 2:a.txt").stdout).toBe("typed");
  expect(repo.json("run -- no-such-program")).toMatchObject({ turn: 3, exitCode: 127 });
});

test("a run inside a run is nested, and may call Coppice", async () => {
  const repo = await sandbox();
  repo.cli(["run", "--", process.execPath, CLI, ...sh("echo edit > a.txt")]);
  const turns = repo.json("log").checkpoints.flatMap(({ turn }) => turn ?? []);
  expect(turns).toMatchObject([
    { nested: false, overlapped: false },
    { nested: true, overlapped: false },
  ]);
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
  ["SIGHUP", 129],
])("%s reaches the command, and the turn is still closed", async (signal, exitCode) => {
  const repo = await sandbox();
  const { child, ready, ended } = repo.start(sh("echo edit > a.txt; echo ready; exec sleep 60"));
  await ready;
  child.kill(signal);
  expect((await ended).exitCode).toBe(exitCode);
  expect(repo.json("diff --turn 2").files).toMatchObject([{ path: "a.txt" }]);
});

test("an interactive command has the terminal, and gets Ctrl-C exactly once", async () => {
  const repo = await sandbox();
  const agent = `let count = 0;
    process.on("SIGINT", () => count++ || setTimeout(() => { require("fs").writeFileSync("seen", count + " " + process.stdin.isTTY); process.exit(9) }, 300));
    setInterval(() => {}, 1000); console.log("ready")`;
  expect(inTerminal(repo, ["run", "--", process.execPath, "-e", agent], "\x03").exitCode).toBe(9);
  expect(repo.cli("show 2:seen").stdout).toBe("1 true");
});

test("names, labels and content stay text on a terminal, and exact in a pipe", async () => {
  const repo = await sandbox();
  const title = "\x1b]0;owned\x07";
  repo.cli(["checkpoint", "-m", `${title}\nfake line`]);
  repo.write({ [`name${title}`]: title });
  for (const args of [
    ["log"],
    ["status"],
    ["diff"],
    ["diff", "--stat"],
    ["restore", "1"],
    ["show", `2:name${title}`],
    ["show", `1:${title}`],
  ]) {
    const { screen } = inTerminal(repo, args);
    expect(screen, args[0]).toContain("owned");
    expect(screen, args[0]).not.toContain("\x1b]");
  }
  expect(repo.cli(["show", `2:name${title}`]).stdout).toBe(title);
  expect(repo.cli("log").stdout.trimEnd().split("\n")).toHaveLength(2);
});

test("a shell that stood in a removed workspace can recover it, and takes no other for it", async () => {
  const repo = await sandbox();
  const fix = await repo.newWorkspace();
  const coppice = `"${process.execPath}" "${CLI}" --json`;
  const printed = fix.sh(`${coppice} remove fix; ${coppice} checkpoint || ${coppice} recover fix`).split("\n");
  expect(printed.map((line) => JSON.parse(line).kind)).toEqual(["removed", "error", "recovered"]);
  expect(repo.sh(`mkdir gone; cd gone; rmdir ../gone; ${coppice} log || true`)).toContain("folder has been deleted");
});

test("a reader that stops early is no failure, and output that is lost is one", async () => {
  const repo = await sandbox();
  await repo.turn("seq 100000 > long");
  for (const command of ["log", "show 2:long"])
    expect(repo.sh(`"${process.execPath}" "${CLI}" ${command} 2>&1 >/dev/full || echo $?`)).toMatch(/ENOSPC.*\n1$/s);
  expect(
    repo.sh(
      `for command in "diff 1" "show 2:long"; do "${process.execPath}" "${CLI}" $command 2>> ../errors | head -1; done; cat ../errors`,
    ),
  ).toBe("diff --git a/long b/long\n1");
});
