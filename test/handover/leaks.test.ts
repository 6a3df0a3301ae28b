import { expect, test } from "vitest";
import { paths } from "../support/sandbox.js";
import { expectRefusal, FILES, fleet, REF } from "./fleet.js";

const ROT13 = "'tr a-zA-Z n-za-mN-ZA-M'";

async function laptopWith(files, settings = "") {
  const net = fleet({ files: { ...FILES, ...files } });
  const laptop = await net.machine("laptop", settings);
  return { net, laptop, here: await laptop.newWorkspace("auth") };
}

test("a tracked .env that is being untracked, and a listed file that was staged, are private", async () => {
  const { net, here } = await laptopWith({ ".env": "blank", "db.json": "blank", ".worktreeinclude": "keys.*\n" });
  await here.turn("echo SECRET-1 > .env; echo SECRET-2 > db.json; mkdir out; echo 1 > out/x");
  here.sh(`printf '.env\\ndb.json\\nkeys.json\\n' >> .gitignore; git rm -q --cached .env db.json
    echo SECRET-3 > keys.json; git add -f keys.json; echo public > keys.md; git add keys.md; rm -r out; ln -s src out`);
  const { left, history } = await here.workspace.send({ history: true });
  expect([paths(left), history.withheld]).toEqual([[".env", "db.json", "keys.json"], []]);
  await here.workspace.submit({ message: "Untrack" });
  expect([net.holds("SECRET"), net.origin.sh("git show auth:keys.md")]).toEqual([false, "public"]);
});

test("plain text that has not passed its filter stays here, in the present and in the past", async () => {
  const { net, here } = await laptopWith({}, `-c filter.rot.clean=${ROT13} -c filter.rot.smudge=${ROT13}`);
  const refuses = async (text) => {
    await expectRefusal(here, () => here.workspace.send(), "refused", text);
    await expectRefusal(here, () => here.workspace.submit({ message: "Key" }), "refused", text);
  };
  const staged = await here.turn("echo PLAIN-1 > a.key; git add a.key");
  const committed = await here.turn("git commit -qm oops");
  here.sh("git reset -q --soft HEAD~1; echo '*.key filter=rot' > .gitattributes");
  await refuses(/"a.key" was staged without its filter.*--renormalize/);
  here.sh("git add --renormalize a.key; echo '*.pem filter=crypt' >> .gitattributes; echo PLAIN-2 > b.pem");
  await refuses(/"b.pem" needs the filter "crypt", which is not set up/);

  here.sh("rm b.pem");
  expect((await here.workspace.send({ history: true })).history.withheld).toEqual(
    expect.arrayContaining([staged, committed]),
  );
  expect(net.holds("PLAIN")).toBe(false);

  // A machine without the key passes on what it was given.
  const there = await (await net.machine("box")).take();
  there.write({ "a.txt": "box" });
  await there.workspace.send();
  expect(net.origin.sh(`git show ${REF}:a.key`)).toBe("CYNVA-1");
});

test("a commit into which a hook has put a private file is taken back", async () => {
  const { net, laptop, here } = await laptopWith({});
  laptop.sh("printf '#!/bin/sh\\ngit add .\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
  here.write({ "a.txt": "edit", ".env": "SECRET" });
  await expect(here.workspace.submit({ message: "Edit" })).rejects.toThrow(/hook.*"\.env"/);
  const { candidates } = await laptop.project.land(["auth"], { message: "Edit", check: "true" });
  expect([candidates[0].kind, here.sh("git rev-parse HEAD"), net.holds("SECRET")]).toEqual([
    "refused",
    here.workspace.anchor,
    false,
  ]);
});

test("what was ignored until a receive took its rule away stays private until it is staged", async () => {
  const net = fleet();
  const { box, here } = await net.pair();
  await here.workspace.send();
  const there = await box.take();
  there.sh(
    "printf 'token\\nkeys/\\nout/\\n' >> .gitignore; mkdir keys out; echo SECRET | tee token keys/k out/k a.log",
  );
  here.write({ "out/work": "work" });
  await here.workspace.send();
  expect(paths((await box.take()).result.left)).toEqual(["keys", "out/k", "token"]);
  expect((await box.project.receive("auth")).kind).toBe("current");

  there.sh("echo public > token; git add token");
  await there.workspace.send({ history: true });
  const { committed } = await there.workspace.submit({ message: "Work" });
  expect([paths(committed), net.holds("SECRET")]).toEqual([["out/work", "token"], false]);
});

test("so does what was ignored until a restore or a revert took its rule away", async () => {
  const net = fleet();
  const { here } = await net.pair();
  const id = await here.checkpoint();
  here.sh("echo first >> .gitignore; echo SECRET > first");
  await here.workspace.restore(id);
  await here.workspace.revert(await here.turn("echo second >> .gitignore; echo SECRET > second"));
  const { left } = await here.workspace.send({ history: true });
  expect([paths(left), net.holds("SECRET")]).toEqual([["first", "second"], false]);
});
