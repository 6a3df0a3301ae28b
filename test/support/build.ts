import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** The command-line tests run the bundle that users get. */
export function setup(project) {
  execFileSync(process.execPath, ["scripts/bundle.js"], { stdio: "inherit" });
  const cache = mkdtempSync(join(tmpdir(), "coppice-test-cache-"));
  project.provide("cache", cache);
  return () => rmSync(cache, { recursive: true, force: true });
}
