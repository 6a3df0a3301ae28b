import { expect, test } from "vitest";
import { paths } from "../support/sandbox.js";
import { expectRefusal, FILES, fleet, noticeKinds, overEveryTransport, REF } from "./fleet.js";

overEveryTransport((options) => {
  test("all kinds of work arrive with the sender's anchor, and ignored and private files stay", async () => {
    const net = fleet(options);
    const laptop = await net.machine("laptop");
    const here = await laptop.newWorkspace("auth");
    net.advance();
    const box = await net.machine("box");
    here.sh(`echo committed > c.txt; git add c.txt; git commit -qm work
      echo staged > a.txt; git add a.txt; echo unstaged > a.txt; rm gone.txt
      mkdir .config; echo dot > .config/x; printf '\\0\\1\\377' > image.bin; chmod +x src/b.txt; ln -s a.txt link`);
    const expected = here.state();
    here.write({ "debug.log": "LOG-TEXT", ".env": "ENV-TEXT" });
    const before = here.state();

    const sent = await here.workspace.send();
    expect(sent).toMatchObject({
      kind: "sent",
      left: [
        { path: ".env", reason: "private" },
        { path: "debug.log", reason: "ignored" },
      ],
    });
    expect(paths(sent.untracked)).toEqual([".config/x", "image.bin", "link"]);
    expect([here.state(), net.holds("LOG-TEXT"), net.holds("ENV-TEXT")]).toEqual([before, false, false]);

    const there = await box.take();
    expect(there.state()).toEqual(expected);
    expect(there.result).toMatchObject({ created: true, path: there.path, anchor: here.workspace.anchor });
    expect((await box.project.receive("auth")).kind).toBe("current");
    await there.expectSound();
  });

  test("an encrypted file stays encrypted, and line endings suit each machine", async () => {
    const rot13 = "'tr a-zA-Z n-za-mN-ZA-M'";
    const files = { ...FILES, ".gitattributes": "*.secret filter=rot -text\n", "key.secret": "OLD-PLAIN\n" };
    const net = fleet({ ...options, files, prepare: `git config filter.rot.clean ${rot13}` });
    const filter = `-c filter.rot.clean=${rot13} -c filter.rot.smudge=${rot13}`;
    const here = await (await net.machine("laptop", `${filter} -c core.autocrlf=true`)).newWorkspace("auth");
    here.write({ "key.secret": "NEW-PLAIN\n", "src/b.txt": `${here.read("src/b.txt")}more\r\n` });
    expect(here.read("src/b.txt")).toBe("b\r\nmore\r\n");
    await here.checkpoint();
    here.write({ "key.secret": "NEWEST-PLAIN\n" });

    await here.workspace.send({ history: true });
    expect(net.holds("PLAIN")).toBe(false);
    const there = await (await net.machine("box", filter)).take();
    expect([there.read("key.secret"), there.read("src/b.txt")]).toEqual(["NEWEST-PLAIN\n", "b\nmore\n"]);
    expect(there.sh("git status --porcelain")).toBe(" M key.secret\n M src/b.txt");
  });

  test("a restore from before a rebase brings the old anchor back, and nothing is realigned", async () => {
    const net = fleet(options);
    const laptop = await net.machine("laptop");
    const here = await laptop.newWorkspace("auth");
    here.write({ "c.txt": "work" });
    const head = here.commit();
    const id = await here.checkpoint();
    const base = net.advance();
    laptop.online("git pull -q");
    expect(await here.workspace.rebase()).toMatchObject({ kind: "rebased", anchor: base });
    await here.workspace.restore(id);
    expect(await here.workspace.submit()).toMatchObject({
      kind: "submitted",
      receipt: { base: here.workspace.anchor, head },
    });
    expect(await noticeKinds(here)).not.toContain("realigned");
  });

  test("an old remote branch of the same name is never taken, and `submit --replace` keeps its tip", async () => {
    const net = fleet(options);
    net.seed.sh("git push -q origin old:auth");
    const old = net.tip("auth");
    const laptop = await net.machine("laptop");
    const here = await laptop.newWorkspace("auth");
    here.write({ "c.txt": "work" });
    const before = here.state();

    expect(laptop.json("receive auth")).toMatchObject({ kind: "remote-predates-allocation", exit: 4 });
    expect([here.state(), await noticeKinds(here)]).toEqual([before, ["remote-predates-allocation"]]);
    await expectRefusal(here, () => here.workspace.submit({ message: "Work" }), "conflict", /--replace/);
    expect(net.tip("auth")).toBe(old);

    const { kind, strandedRef } = await here.workspace.submit({ message: "Work", replace: true });
    expect([kind, here.sh(`git rev-parse ${strandedRef}`)]).toEqual(["submitted", old]);
    expect(net.origin.sh("git show auth:c.txt; echo; git rev-parse auth^")).toBe(`work\n${here.workspace.anchor}`);
  });

  test("a workspace that was reset onto the old line is realigned, and can be submitted again", async () => {
    const net = fleet(options);
    net.seed.sh("git push -q origin old:auth");
    const laptop = await net.machine("laptop");
    const here = await laptop.newWorkspace("auth");
    const clean = here.state();
    laptop.online(`git fetch -q ${options.shallow ? "--depth=1" : ""} origin auth:refs/remotes/origin/auth`);
    here.sh("git reset -q --hard origin/auth; echo mine > mine.txt");
    const head = here.commit();
    here.write({ "a.txt": "edited\r\n", "new.txt": "new", ".env": "SECRET" });
    laptop.write({ ".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n" });
    laptop.sh("chmod +x .git/hooks/pre-commit");

    const { kind, strandedRef, unpushed } = await laptop.project.receive("auth");
    expect([kind, unpushed]).toEqual(["realigned", 1]);
    expect(
      here.sh(
        `git rev-parse ${strandedRef}^; git diff --name-only ${head} ${strandedRef}; git show ${strandedRef}:a.txt; echo .`,
      ),
    ).toBe(`${head}\na.txt\nnew.txt\nedited\r\n.`);
    expect(here.read(".env")).toBe("SECRET");
    here.sh("rm .env");
    expect(here.state()).toEqual(clean);

    laptop.sh("rm .git/hooks/pre-commit");
    here.write({ "c.txt": "again" });
    const submit = () => here.workspace.submit({ message: "Again", replace: true });
    await expectRefusal(here, submit, "refused", new RegExp(strandedRef));
    expect((await submit()).kind).toBe("submitted");
    expect(net.origin.sh("git rev-parse auth^")).toBe(here.workspace.anchor);
  });

  test("a shallow clone's false no is deepened and proved, or else moves nothing", async () => {
    const net = fleet(options);
    const laptop = await net.machine("laptop");
    const here = await laptop.newWorkspace("auth");
    net.advance();
    net.advance();
    laptop.online("git fetch -q --depth=1");
    here.sh(`git reset -q --hard origin/main; echo edit > a.txt
      if git merge-base --is-ancestor ${here.workspace.anchor} HEAD; then exit 1; fi`);
    const before = here.state();

    expect(await net.offline(async () => laptop.json("receive auth"))).toMatchObject({
      kind: "ancestry-unknown",
      reason: "remote-unreachable",
      exit: 7,
    });
    await expectRefusal(here, () => here.workspace.submit({ message: "Edit" }), "refused", /cannot be proved/);
    expect((await laptop.project.receive("auth")).kind).toBe("no-remote-work");
    expect([here.state(), here.sh("git for-each-ref refs/coppice")]).toEqual([before, ""]);
  });

  test("of two machines that both edited, the second is refused, and keeps its work when it receives", async () => {
    const net = fleet(options);
    const { laptop, box, here } = await net.pair();
    await here.workspace.send();
    const there = await box.take();
    there.sh("echo box > a.txt; echo tracked > out.log; git add -f out.log");
    const { commit } = await there.workspace.send();
    here.write({ "a.txt": "laptop\n", "out.log": "ignored here" });
    const before = here.state();

    await expectRefusal(here, () => here.workspace.send({ replace: true }), "conflict", /Another machine/);
    expect(net.tip(REF)).toBe(commit);
    const { result } = await laptop.take();
    expect([here.state(), here.sh(`git show ${result.strandedRef}:a.txt`)]).toEqual([there.state(), "laptop"]);
    expect(await here.workspace.takeNotices()).toMatchObject([
      { message: expect.stringContaining(result.strandedRef) },
    ]);

    await here.workspace.undo();
    expect(here.state()).toEqual(before);
    await expectRefusal(here, () => here.workspace.send(), "conflict", /Another machine/);
  });
});
