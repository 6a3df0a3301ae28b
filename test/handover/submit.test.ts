import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { CLI, paths } from "../support/sandbox.js";
import { expectRefusal, fleet } from "./fleet.js";

async function workspace() {
  const net = fleet();
  const laptop = await net.machine("laptop");
  const hook = (name, script) =>
    laptop.sh(`cat > .git/hooks/${name}; chmod +x .git/hooks/${name}`, `#!/bin/sh\n${script}\n`);
  return { net, laptop, hook, here: await laptop.newWorkspace("auth") };
}

test("edits are committed through the user's hooks, which may call Coppice, and a repeat changes nothing", async () => {
  const { net, hook, here } = await workspace();
  hook("pre-commit", `"${process.execPath}" "${CLI}" checkpoint`);
  hook("commit-msg", 'printf "\\nHooked: yes\\n" >> "$1"');
  hook("pre-push", `"${process.execPath}" "${CLI}" checkpoint && touch ../pushed`);
  here.sh(`echo edit > a.txt; rm gone.txt; echo new > 'new*'; echo ENV-TEXT | tee .env .env.local; git add .env
    git update-index --assume-unchanged main.txt; echo local > main.txt`);
  await expectRefusal(here, () => here.workspace.submit(), "refused", /uncommitted edits: a.txt.*-m/);
  await expectRefusal(here, () => here.workspace.submit({ message: " " }), "usage", /empty/);
  expect([(await here.workspace.submit({ message: "Fix", dryRun: true })).kind, net.tip("auth")]).toEqual([
    "dry-run",
    "",
  ]);

  const { kind, receipt, committed, left } = await here.workspace.submit({ message: "Fix" });
  expect([kind, paths(committed), paths(left)]).toEqual([
    "submitted",
    ["a.txt", "gone.txt", "new*"],
    [".env", ".env.local"],
  ]);
  expect(net.origin.sh("git log -1 --name-only --format=%an:%B auth")).toBe(
    "User:Fix\n\nHooked: yes\n\n\na.txt\ngone.txt\nnew*",
  );
  const patch = net.origin.sh("git diff-tree -p --binary --full-index --no-renames main auth");
  expect(receipt).toEqual({
    base: net.tip("main"),
    head: net.tip("auth"),
    tree: net.tip("auth^{tree}"),
    parents: [net.tip("main")],
    patchSha256: createHash("sha256").update(`${patch}\n`).digest("hex"),
  });
  expect([here.exists("../pushed"), net.holds("ENV-TEXT")]).toEqual([true, false]);

  const before = here.state();
  expect(await here.workspace.submit({ message: "Fix" })).toMatchObject({ kind: "unchanged", receipt, committed: [] });
  expect(here.state()).toEqual(before);
});

test("a hook that fails is reported, and nothing is pushed", async () => {
  const { net, hook, here } = await workspace();
  here.sh("echo staged > a.txt; git add a.txt; echo edit > a.txt; echo new > new");
  hook("pre-commit", "echo 'lint says no'; exit 1");
  await expectRefusal(here, () => here.workspace.submit({ message: "Fix" }), "refused", /lint says no/);
  hook("pre-commit", "");
  hook("pre-push", "echo 'tests say no' >&2; exit 1");
  await expect(here.workspace.submit({ message: "Fix" })).rejects.toThrow(/tests say no/);
  expect(net.tip("auth")).toBe("");
});

test("its own earlier tip is replaced after a rebase on either machine, but never a colleague's commit", async () => {
  const { net, laptop, here } = await workspace();
  here.write({ "c.txt": "work" });
  await here.workspace.submit({ message: "Work" });
  const base = net.advance();
  laptop.sh("git pull -q");
  await here.workspace.rebase();
  await here.workspace.send();
  const there = await (await net.machine("box")).take();
  expect(await there.workspace.submit()).toMatchObject({
    kind: "submitted",
    receipt: { base },
    strandedRef: undefined,
  });
  const dropped = there.sh(
    "git rev-parse HEAD; git reset -q HEAD~1; echo other > c.txt; git config remote.origin.mirror true",
  );
  const { strandedRef } = await there.workspace.submit({ message: "Other" });
  expect(there.sh(`git rev-parse ${strandedRef}`)).toBe(dropped);

  const theirs = net.seed.sh(
    "git pull -q origin auth; git commit -q --allow-empty -m review; git push -q origin HEAD:auth; git rev-parse HEAD",
  );
  there.write({ "c.txt": "more" });
  await expectRefusal(
    there,
    () => there.workspace.submit({ message: "More", replace: true }),
    "conflict",
    /has commits that/,
  );
  expect(net.tip("auth")).toBe(theirs);
});

test("a remote whose pushes go to a fork is asked there", async () => {
  const { laptop, here } = await workspace();
  laptop.sh('git init -q --bare ../fork.git; git config remote.origin.pushurl "$PWD/../fork.git"');
  for (const message of ["First", "Second"]) {
    here.write({ "a.txt": message });
    expect((await here.workspace.submit({ message })).kind).toBe("submitted");
  }
  await here.workspace.send();
  expect((await here.workspace.status()).handover.kind).toBe("sent");
});

test("--pr opens one pull request through gh", async () => {
  const { laptop, here } = await workspace();
  const bin = laptop.beside("bin");
  bin.write({
    gh: `#!/bin/sh
      cd "$(dirname "$0")"
      if [ -e logged-out ]; then echo 'please log in' >&2; exit 4; fi
      if [ "$2" = create ]; then printf '%s\\n' "$@" >> created; echo https://example.com/pull/1
      elif [ -e created ]; then echo '[{"url":"https://example.com/pull/1"}]'; else echo '[]'; fi`,
    "logged-out": "",
  });
  bin.sh("chmod +x gh");
  here.write({ "c.txt": "work" });
  const submit = () =>
    here.json(["submit", "--pr", "-m", "Fix $(login)"], { env: { PATH: `${bin.path}:${process.env.PATH}` } });
  expect(submit()).toMatchObject({ message: expect.stringMatching(/was pushed, but.*please log in/), exit: 7 });
  bin.sh("rm logged-out");
  expect(submit().pullRequest).toEqual({ kind: "opened", url: "https://example.com/pull/1" });
  expect(submit().pullRequest.kind).toBe("existing");
  expect(bin.read("created")).toMatch(/^pr\ncreate\n--head\nauth\n--title\nFix \$\(login\)\n--body\n/);
});

test("a submodule that lags behind the index is never committed back", async () => {
  const { net, here } = await workspace();
  here.sh(`git -c protocol.file.allow=always submodule add -q ${net.url} sub; git commit -qm sub
    git -C sub checkout -q HEAD~1; echo edit > a.txt`);
  await expectRefusal(here, () => here.workspace.submit({ message: "Edit" }), "refused", /Submodule "sub" is not at/);
});
