import { expect, test, vi } from "vitest";
import { fleet, noticeKinds, REF } from "./fleet.js";

const PATIENT = { timeout: 60_000 };

/** A box with work waiting for it, whose next fetch stalls until the file `go` appears. */
async function stalledBox() {
  const net = fleet();
  const { box, here } = await net.pair();
  await here.workspace.send();
  const there = await box.take();
  here.write({ "a.txt": "new" });
  await here.workspace.send();
  const gate = box.beside(".");
  const wait = `cd ${gate.path}; touch stalled; until [ -e go ] || [ ! -e stalled ]; do sleep 0.02; done; cd - >/dev/null`;
  gate.write({
    "slow.sh": `${wait}; exec "$@"`,
    "slow.config": `[uploadpack]\npackObjectsHook = sh ${gate.at("slow.sh")}\n`,
  });
  box.sh(`git config remote.origin.uploadpack 'GIT_CONFIG_GLOBAL=${gate.at("slow.config")} git upload-pack'`);
  const stalled = () => vi.waitUntil(() => gate.exists("stalled"), PATIENT);
  return { box, there, stalled, go: () => gate.write({ go: "" }) };
}

test("a receive that is killed during a slow fetch keeps the workspace locked until its git has ended", async () => {
  const { box, there, stalled, go } = await stalledBox();
  const { child, ended } = box.start("receive auth");
  await stalled();
  child.kill("SIGKILL");
  await ended;
  await expect(there.workspace.checkpoint({ lockTimeoutMs: 100 })).rejects.toMatchObject({ code: "busy" });
  const second = box.take();
  go();
  expect((await second).read("a.txt")).toBe("new");
});

test("a receive that is cancelled ends its git before the next command starts, and changes nothing", async () => {
  const { box, there, stalled, go } = await stalledBox();
  const before = there.state();
  const cancel = new AbortController();
  const receiving = box.project.receive("auth", { signal: cancel.signal });
  await stalled();
  const second = there.start("checkpoint");
  cancel.abort();
  await expect(receiving).rejects.toMatchObject({ code: "aborted" });
  expect([(await second.ended).exitCode, there.state()]).toEqual([0, before]);
  go();
  await box.take();
});

test("a push that arrives after its command was killed is settled by the next one", async () => {
  const net = fleet();
  const { here } = await net.pair();
  net.origin.write({
    "hooks/post-receive": "#!/bin/sh\ntouch arrived; until [ -e go ] || [ ! -e arrived ]; do sleep 0.02; done\n",
  });
  net.origin.sh("chmod +x hooks/*");
  here.write({ "a.txt": "1" });
  const { child, ended } = here.start("send");
  await vi.waitUntil(() => net.origin.exists("arrived"), PATIENT);
  child.kill("SIGKILL");
  await ended;
  net.origin.write({ go: "" });
  here.write({ "a.txt": "2" });
  expect((await here.workspace.send()).kind).toBe("sent");
  expect([await noticeKinds(here), net.origin.sh(`git show ${REF}:a.txt`)]).toEqual([["recovered"], "2"]);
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
