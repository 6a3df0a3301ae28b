import { execFileSync } from "node:child_process";

/** The command-line tests run the bundle that users get. */
export function setup() {
  execFileSync(process.execPath, ["scripts/bundle.js"], { stdio: "inherit" });
}
