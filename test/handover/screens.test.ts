import { expect, test } from "vitest";
import { fleet } from "./fleet.js";

test("the commands say what went, what stayed and what was kept", async () => {
  const { box, here } = await fleet().pair();
  here.write({ "a.txt": "edit", "new\x1b[2J": "new", ".env": "x", "a.log": "x" });
  expect(here.screen("send")).toMatchInlineSnapshot(`
    "Sent auth to origin. On the other machine: coppice receive auth
    Untracked files:
      new\\u001b[2J
    Left on this machine:
      .env (private)
      a.log (ignored)
    exit 0"
  `);
  const there = await box.take();
  there.write({ box: "box" });
  await there.workspace.send();
  here.write({ laptop: "laptop" });
  expect(here.screen("send")).toMatchInlineSnapshot(`
    "error: Another machine has sent "auth" to origin since this one last did.
    hint: \`coppice receive auth\` takes that work, and keeps this machine's on a stranded ref.
    exit 5"
  `);
  expect(here.screen("receive auth")).toMatchInlineSnapshot(`
    "Received auth from origin: 2 files.
      created  box
      deleted  laptop
    1 commit left behind, kept on refs/coppice/stranded/auth/1
    The state before is checkpoint 2; \`undo\` goes back to it.
    exit 0"
  `);
});
