import { writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { fleet, noticeKinds, overEveryTransport, REF } from "./fleet.js";

const PATIENT = { timeout: 60_000, interval: 20 };
/** Run in a remote, it waits for as long as that has the file `hold`. */
const STALL = "if [ -e hold ]; then touch stalled; while [ -e hold ]; do sleep 0.02; done; fi";

// A server takes this setting only from outside the repository.
beforeAll(() => {
  writeFileSync(join(homedir(), "stall.sh"), `${STALL}; exec "$@"`);
  writeFileSync(join(homedir(), ".gitconfig"), `[uploadpack]\npackObjectsHook = sh ${join(homedir(), "stall.sh")}\n`);
});

/** A laptop that has sent twice, and a box that has received once. */
async function underWay(options) {
  const net = fleet(options);
  const { box, here } = await net.pair();
  await here.workspace.send();
  const there = await box.take();
  here.write({ "a.txt": "new" });
  await here.workspace.send();
  const stall = async (start) => {
    net.origin.sh("rm -f stalled; touch hold");
    const started = start();
    await vi.waitUntil(() => net.origin.exists("stalled"), PATIENT);
    return { started };
  };
  return { net, box, here, there, stall, go: () => net.origin.sh("rm hold") };
}

async function kill({ started: { child, ended } }) {
  child.kill("SIGKILL");
  await ended;
}

overEveryTransport((options) => {
  test("a killed receive keeps the lock until its git has ended, and a killed send is settled by the next", async () => {
    const { net, box, here, there, stall, go } = await underWay(options);
    await kill(await stall(() => box.start("receive auth")));
    await expect(there.workspace.checkpoint({ lockTimeoutMs: 50 })).rejects.toMatchObject({ code: "busy" });
    const second = box.take();
    go();
    expect([(await second).read("a.txt"), box.sh("git for-each-ref refs/coppice")]).toEqual(["new", ""]);

    net.origin.write({ "hooks/post-receive": `#!/bin/sh\n${STALL}\n` });
    net.origin.sh("chmod +x hooks/*");
    here.write({ "a.txt": "1" });
    await kill(await stall(() => here.start("send")));
    go();
    here.write({ "a.txt": "2" });
    expect((await here.workspace.send()).kind).toBe("sent");
    expect([await noticeKinds(here), net.origin.sh(`git show ${REF}:a.txt`)]).toEqual([["recovered"], "2"]);
  });
});

test("a receive that is cancelled ends its git before the next command starts, and changes nothing", async () => {
  const { box, there, stall, go } = await underWay();
  const before = there.state();
  const cancel = new AbortController();
  const { started: receiving } = await stall(() => box.project.receive("auth", { signal: cancel.signal }));
  const second = there.start("checkpoint");
  cancel.abort();
  await expect(receiving).rejects.toMatchObject({ code: "aborted" });
  expect([(await second.ended).exitCode, there.state()]).toEqual([0, before]);
  go();
  await box.take();
});

test("a machine that is overtaken during its own push is refused", async () => {
  const net = fleet();
  const { here } = await net.pair();
  await here.workspace.send();
  const rival = net.tip("main");
  here.sh(
    `git config remote.origin.receivepack 'git -C ${net.origin.path} update-ref ${REF} ${rival}; git receive-pack'; echo 2 > a.txt`,
  );
  expect([here.json("send").exit, net.tip(REF)]).toEqual([5, rival]);
});
