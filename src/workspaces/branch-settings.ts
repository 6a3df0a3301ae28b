import { join } from "node:path";
import { toText } from "../core/paths.js";
import { type GitLocation, gitAt, readLine } from "../git/location.js";
import { readLocalSettings, type Setting } from "./copy-repository.js";

/** A branch's upstream and its kin. It starts no git for a branch that the config does not mention. */
export async function readBranchSettings(repository: GitLocation, branch: string): Promise<Setting[]> {
  if (!readLine(join(repository.commonDir, "config"))?.includes(`"${branch}"`)) return [];
  return (await readLocalSettings(repository)).filter(
    ([key]) => toText(key.slice(0, key.lastIndexOf("."))) === `branch.${branch}`,
  );
}

/** Makes these a branch's only settings. While another program holds the config's lock, they stay as they are. */
export async function writeBranchSettings(repository: GitLocation, branch: string, settings: readonly Setting[]) {
  const config = (...words: string[]) => gitAt(repository).run(["config", "--local", ...words], { accept: "any" });
  await config("--remove-section", `branch.${branch}`);
  for (const setting of settings) await config("--add", ...setting.map(toText));
}
