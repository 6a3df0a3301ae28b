import fc from "fast-check";
import { expect, test } from "vitest";
import { fleet } from "./fleet.js";

const SEEDED = { seed: Number(process.env.SEED ?? 4), numRuns: Number(process.env.RUNS ?? 3) };
const FILES = ["a.txt", "src/b.txt", "new.txt", "deep/new.txt"];

const step = fc.record({
  machine: fc.nat(2),
  action: fc.constantFrom("edit", "edit", "edit", "commit", "send", "send", "receive", "receive", "undo"),
  file: fc.constantFrom(...FILES),
  link: fc.constantFrom("up", "up", "up", "down", "answer-lost"),
});

test("no edit is ever unrecoverable, whatever three machines do in whatever order", async () => {
  const property = fc.asyncProperty(fc.array(step, { minLength: 24, maxLength: 32 }), async (steps) => {
    const net = fleet();
    // The ref has moved by the time that this hook cuts the connection.
    net.origin.write({
      "hooks/reference-transaction": "#!/bin/sh\nif [ $1 = committed ] && [ -e cut ]; then kill $PPID; fi\n",
    });
    net.origin.sh("chmod +x hooks/*");
    const machines = [await net.machine("m0"), await net.machine("m1"), await net.machine("m2")];
    const folders = [await machines[0].newWorkspace("auth")];
    await folders[0].workspace.send();
    folders.push(await machines[1].take(), await machines[2].take());
    const edits = [];
    const undone = new Set();

    for (const { machine, action, file, link } of steps) {
      const folder = folders[machine];
      const connect = async (work) => {
        if (link === "answer-lost") net.origin.write({ cut: "" });
        await (link === "down" ? net.offline(work) : work()).catch((error) =>
          expect(error.code).toMatch(/conflict|unreachable/),
        );
        net.origin.sh("rm -f cut");
      };
      if (action === "edit") {
        edits.push(`edit-${edits.length}-made`);
        folder.write({ [file]: `${folder.exists(file) ? folder.read(file) : ""}${edits.at(-1)}\n` });
      }
      if (action === "commit") folder.sh("git add -A; git commit -q --allow-empty -m work");
      if (action === "send") await connect(() => folder.workspace.send());
      if (action === "receive") await connect(() => machines[machine].project.receive("auth"));
      if (action === "undo" && (await folder.workspace.log()).undo) {
        const { previous } = await folder.workspace.undo({ head: true });
        undone.add([folder, previous]);
      }
    }

    // All three come to agree, and stock git finds each edit that is no longer in the files, unless `undo` took it.
    for (const round of ["receive", "send", "receive"])
      for (const [at, { project }] of machines.entries())
        if (round === "receive" || at === 0)
          await (round === "send" ? folders[at].workspace.send() : project.receive("auth"));
    const found = folders.map((folder) =>
      folder.sh("git log -p --glob='refs/coppice/stranded/*' HEAD; grep -rh edit- . || true"),
    );
    for (const [{ workspace }, id] of undone)
      for (const file of FILES)
        found.push(
          await workspace.show(id, file).then(
            ({ content }) => `${Buffer.from(content)}`,
            () => "",
          ),
        );
    expect(edits.filter((edit) => !found.join().includes(edit))).toEqual([]);
    for (const [at, folder] of folders.entries())
      if ((await folder.workspace.status()).handover.kind === "sent")
        expect(folder.state(), `machine ${at}`).toEqual(folders[0].state());
  });
  await fc.assert(property, { ...SEEDED, endOnFailure: true });
}, 600_000);
