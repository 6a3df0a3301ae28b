import { chmodSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, inject } from "vitest";
import { confineGit } from "../../src/testkit.js";

// Nothing that a test starts can find this checkout's repository, or the user's settings.
const home = realpathSync(mkdtempSync(join(tmpdir(), "coppice-test-")));
chmodSync(home, 0o755);
for (const name of Object.keys(process.env)) if (/^(GIT(?!_DEFAULT)|COPPICE|XDG)_/.test(name)) delete process.env[name];
Object.assign(process.env, {
  HOME: home,
  TMPDIR: home,
  TZ: "UTC",
  // Shared, so that each command is compiled once in a run.
  XDG_CACHE_HOME: inject("cache"),
  // Only the tests of background work start any, and they wait for it.
  COPPICE_BACKGROUND: "0",
  COPPICE_DAEMON: "0",
  GIT_CEILING_DIRECTORIES: [home, dirname(home)].join(":"),
  GIT_CONFIG_NOSYSTEM: "1",
});
// Loading a certificate bundle would double the time that each command takes to start.
delete process.env.NODE_EXTRA_CA_CERTS;
confineGit(fileURLToPath(new URL("../..", import.meta.url)));
process.chdir(home);
process.umask(0o022);

afterAll(() => {
  process.env.TMPDIR = dirname(home);
  process.chdir(dirname(home));
  rmSync(home, { recursive: true, force: true });
});
