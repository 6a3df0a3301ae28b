import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readlinkSync, statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { paths, sandbox } from "../support/sandbox.js";

const PNPM = fileURLToPath(new URL("../../node_modules/pnpm/bin/pnpm.cjs", import.meta.url));

test("private files and what .worktreeinclude lists are carried over, and nothing else", async () => {
  const repo = await sandbox(
    {},
    {
      ".gitignore": ".env\n*.local\nbuild/\nsecrets/\n.venv/\n",
      ".worktreeinclude": "\ufeffsecrets/\r\n*.local\r\n.venv/\r\nnotes.txt\r\n",
      "api/.env.example": "",
    },
  );
  repo.write({
    ".env": "A",
    "api/.env.test": "B",
    "a.local": "C",
    "secrets/deep/key": "D",
    "build/x": "",
    "notes.txt": "",
  });
  repo.write({ ".venv/bin/tool": `#!${repo.path}/.venv/bin/python\n` });
  repo.sh('chmod 600 .env; ln -s "$PWD" ../alias; ln -s "$PWD/../alias/.env" api/.env');
  const fix = await repo.newWorkspace();
  expect(paths(fix.workspace.carried).sort()).toEqual([
    ".env",
    "a.local",
    "api/.env",
    "api/.env.test",
    "secrets/deep/key",
  ]);
  expect([fix.files()[".env"], readlinkSync(fix.at("api/.env"))]).toEqual([repo.files()[".env"], "../.env"]);
  expect([fix.exists("build"), fix.exists("notes.txt")]).toEqual([false, false]);
  expect(fix.read(".venv/bin/tool")).toBe(`#!${fix.path}/.venv/bin/python\n`);
});

test.each([
  ["npm", "*", "npm install --offline --no-audit --no-fund"],
  ["pnpm", "workspace:*", `node "${PNPM}" install --offline --store-dir ../pnpm-store`],
])("in a real %s monorepo, links and bin shims stay inside the workspace", async (_, range, install) => {
  const json = JSON.stringify;
  const repo = await sandbox(
    {},
    {
      ".gitignore": "node_modules\n",
      "package.json": json({
        private: true,
        workspaces: ["packages/*"],
        dependencies: { outside: "file:outside.tgz" },
      }),
      "pnpm-workspace.yaml": "packages: [packages/*]\n",
      "packages/lib/package.json": json({ name: "lib", version: "1.0.0", bin: { where: "where.js" } }),
      "packages/lib/index.js": "exports.answer = 42;\n",
      "packages/lib/where.js": '#!/usr/bin/env node\nconsole.log(__dirname, process.env.NODE_PATH ?? "");\n',
      "packages/app/package.json": json({ name: "app", dependencies: { lib: range } }),
      "packages/app/test.js": 'require("assert").equal(require("lib").answer, 42);\n',
    },
  );
  repo.write({
    "../package/package.json": json({ name: "outside", version: "1.0.0" }),
    "../package/index.js": "// as published\n",
  });
  repo.sh(`tar -czf outside.tgz -C .. package; ${install}`);
  repo.commit("lockfile");
  await repo.project.spares(1);
  for (const name of ["from/spare", "fresh"]) {
    const fix = await repo.newWorkspace(name);
    expect(fix.workspace).toMatchObject({ dependencies: "copied", spare: name !== "fresh" });
    const printed = fix.sh('PATH="$PWD/packages/app/node_modules/.bin:$PWD/node_modules/.bin:$PATH" where');
    expect(printed).toContain(fix.at("packages/lib"));
    expect(printed.replaceAll(fix.path, "")).not.toContain("prøject");

    fix.sh(
      "node packages/app/test.js; echo 'exports.answer = 0' > packages/lib/index.js; echo broken >> node_modules/outside/index.js",
    );
    expect(() => fix.sh("node packages/app/test.js")).toThrow(/AssertionError/);
    expect(repo.sh("node packages/app/test.js; cat node_modules/outside/index.js")).toBe("// as published");
  }
});

test("a node_modules that is a link is copied, so that no write reaches what it leads to", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n" });
  repo.sh("mkdir -p ../shared/x; echo shared > ../shared/x/index.js; ln -s ../shared node_modules");
  (await repo.newWorkspace()).sh("echo mine >> node_modules/x/index.js");
  expect(repo.read("node_modules/x/index.js")).toBe("shared\n");
});

test("dependencies that were installed for another lockfile are said to be stale", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n", "package-lock.json": "1" });
  repo.write({ "package-lock.json": "2", "node_modules/x/index.js": "" });
  repo.commit();
  expect((await repo.project.createWorkspace("now")).dependencies).toBe("copied");
  expect(repo.cli("new again --base HEAD~").stderr).toContain("dependencies are stale");
});

test("setup and teardown run only after `trust`, which a change takes back", async () => {
  const config = (word) =>
    `setup = "echo ${word} $COPPICE_WORKSPACE $COPPICE_PORT >> ready"\nteardown = "pwd > ../../down"\n`;
  const repo = await sandbox({}, { "coppice.toml": config("one") });
  const create = () => repo.project.createWorkspace("fix");
  const { path, port, setup } = await create();
  expect([setup.kind, repo.exists("../my prøject.workspaces/fix/ready")]).toEqual(["untrusted", false]);
  expect(repo.screen("trust")).toContain("setup = echo one");
  expect([(await create()).setup, (await create()).setup]).toEqual([{ kind: "done" }, { kind: "none" }]);
  expect(repo.read("../my prøject.workspaces/fix/ready")).toBe(`one fix ${port}\n`);
  expect((await repo.project.removeWorkspace("fix")).teardown).toEqual({ kind: "done" });
  expect(repo.read("../down")).toBe(`${path}\n`);

  repo.write({ "coppice.toml": config("two") });
  expect(repo.cli("new other").stderr).toContain("needs `coppice trust`");
  expect(repo.json("remove other").teardown.kind).toBe("untrusted");
});

test("a failed setup keeps `run` from starting, and a failed teardown keeps the workspace", async () => {
  const repo = await sandbox({}, { "coppice.toml": 'setup = "test -e ../ok"\nteardown = "echo still up; exit 3"\n' });
  await repo.project.trust();
  expect(repo.json("run -w fix -- touch ran")).toMatchObject({ setup: { kind: "failed", exitCode: 1 }, exit: 7 });
  repo.sh('touch "$PWD.workspaces/ok"');
  expect(await repo.project.createWorkspace("fix")).toMatchObject({ kind: "reused", setup: { kind: "done" } });
  expect(repo.json("remove fix")).toMatchObject({
    code: "refused",
    message: expect.stringContaining("still up"),
    exit: 4,
  });
  const env = { ...process.env, COPPICE_SETUP: "fix" };
  const server = spawn("cat", { cwd: `${repo.path}.workspaces/fix`, env });
  await expect(repo.project.removeWorkspace("fix", { teardown: false })).rejects.toThrow("in use");
  server.stdin.end();
  await once(server, "exit");
  expect(repo.json("remove fix --no-teardown").kind).toBe("removed");
});

test("a spare is moved into place, and brought to the wanted base and the present dependencies", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n.env\n", "a.txt": "one\n", "old.txt": "" });
  repo.write({ "node_modules/x/index.js": "", ".env": "old" });
  expect(await repo.project.spares(2)).toEqual({ kind: "spares", wanted: 2, ready: 2 });
  expect(repo.project.workspaces()).toHaveLength(1);
  const inodes = repo.sh('stat -c %i "$PWD.workspaces"/.staging/*/node_modules/x/index.js');
  repo.sh("git rm -q old.txt; echo two > a.txt; git commit -qam newer; echo new > .env");

  const first = await repo.newWorkspace("first");
  expect([first.workspace.spare, first.files(), first.sh("git status --porcelain -b")]).toEqual([
    true,
    repo.files(),
    "## first",
  ]);
  expect(inodes).toContain(String(statSync(first.at("node_modules/x/index.js")).ino));
  repo.write({ "node_modules/y/index.js": "" });
  const second = await repo.newWorkspace("second");
  expect([second.workspace.spare, second.files()]).toEqual([true, repo.files()]);
  await second.expectRoundTrip("echo edit > a.txt; git commit -qam edit");

  await repo.project.spares(1);
  expect(await repo.project.spares(0)).toMatchObject({ ready: 0 });
  expect(repo.sh("git worktree list | wc -l")).toBe("3");
});

test("a spare catches up with Python packages, scoped ones, and versions that a monorepo's package links to", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n.venv\n", ".worktreeinclude": ".venv", "app/a": "" });
  repo.sh(`mkdir -p .venv/lib/python3.12/site-packages node_modules/@scope node_modules/.pnpm app/node_modules
    ln -s x@1 app/node_modules/x`);
  for (const [name, install] of Object.entries({
    python: "mkdir .venv/lib/python3.12/site-packages/y-1.0.dist-info",
    scoped: "mkdir node_modules/@scope/y",
    linked: "echo 2 > node_modules/.pnpm/lock.yaml; ln -sfn x@2 app/node_modules/x",
  })) {
    await repo.project.spares(1);
    repo.sh(install);
    const made = await repo.newWorkspace(name);
    expect([made.workspace.spare, made.files()], name).toEqual([true, repo.files()]);
  }
});

test("a spare that someone has worked in becomes a workspace, and is neither reset nor deleted", async () => {
  const repo = await sandbox();
  await repo.project.spares(2);
  const [edited, switched] = repo.sh('ls "$PWD.workspaces/.staging"').split("\n");
  repo.sh(`git commit -q --allow-empty -m newer; cd "$PWD.workspaces/.staging"; echo mine > ${edited}/a.txt
    git -C ${switched} switch -qc theirs; git -C ${switched} commit -q --allow-empty -m theirs`);
  expect((await repo.project.createWorkspace("fix")).spare).toBe(false);
  expect(repo.project.workspaces().map(({ name }) => name)).toEqual(expect.arrayContaining([edited, switched]));
  expect(repo.sh(`cat "$PWD.workspaces/${edited}/a.txt"; git log -1 --format=%s theirs`)).toBe("mine\ntheirs");
});

test("spares are made again, and removed folders emptied, in the background", async () => {
  const repo = await sandbox({ background: true });
  await repo.project.spares(1);
  await repo.newWorkspace();
  const { archive } = await repo.project.removeWorkspace("fix");
  const progress = async () => [
    (await repo.project.spares()).ready,
    repo.sh(`ls -A "${archive}"; pgrep -cf "[b]ackground.cjs $PWD" || true`),
  ];
  await expect.poll(progress, { timeout: 60_000, interval: 200 }).toEqual([1, ".git\n0"]);
});

test("a listed file stays private in a workspace without the list, and is withheld where it would not be ignored", async () => {
  const repo = await sandbox();
  repo.sh(
    "git branch old; echo secret.json > .gitignore; git add -A; git commit -qm ignore; echo secret.json | tee .worktreeinclude > secret.json",
  );
  const old = await repo.newWorkspace("old");
  expect([paths(old.workspace.withheld), old.exists("secret.json")]).toEqual([["secret.json"], false]);
  const fix = await repo.newWorkspace();
  expect(await fix.workspace.show(await fix.checkpoint(), "secret.json")).toMatchObject({ private: true });
});

test("what cannot be read is named, and stops nothing", async () => {
  const repo = await sandbox({}, { ".gitignore": "node_modules\n.env\n" });
  repo.write({ "node_modules/x/closed": "", "node_modules/x/open": "", ".env": "" });
  await repo.newWorkspace("loads-the-code");
  await repo.asOrdinaryUser(async () => {
    for (const path of [".env", "node_modules/x/closed"]) chmodSync(repo.at(path), 0);
    const fix = await repo.newWorkspace();
    expect([fix.workspace.dependencies, paths(fix.workspace.withheld), fix.exists("node_modules/x/open")]).toEqual([
      "stale",
      [".env"],
      true,
    ]);
  });
});

test("in a bare layout, the default branch's worktree has the settings and the private files", async () => {
  const repo = await sandbox({}, { "coppice.toml": 'setup = "touch ready"' });
  repo.sh("git clone -q --bare . ../bare.git; git -C ../bare.git worktree add -q ../main main; touch ../main/.env");
  const bare = await repo.beside("bare.git").open({}, "main");
  await bare.project.trust();
  expect(await bare.project.createWorkspace("fix")).toMatchObject({
    setup: { kind: "done" },
    carried: [{ path: ".env" }],
  });
});
