import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openProject } from "../dist/index.js";
import { HOME } from "./corpus.js";
import { git } from "./shell.js";

/** Its two tests and its check do next to nothing, so that what is timed is Coppice. */
const FILES = {
  "coppice.toml": `land.check = "true"\ntest.command = "sh -c 'echo ran > proof.txt' {files}"\ntest.files = ["/*.bench"]\n`,
  "one.bench": "",
  "two.bench": "",
};

/** Gives `work` a clone of the corpus that has a remote, tests and a check, and deletes it afterwards. */
export async function withStage(corpus, work) {
  const top = join(HOME, "stage");
  const path = join(top, "project");
  rmSync(top, { recursive: true, force: true });
  mkdirSync(top);
  await git(top, `clone -q --bare -c receive.autogc=false ${corpus.path} origin.git`);
  await git(top, "-c checkout.workers=4 clone -q origin.git project");
  for (const [name, content] of Object.entries(FILES)) writeFileSync(join(path, name), content);
  for (const command of ["add -A", "commit -qm stage", "push -q"]) await git(path, command);
  const project = await openProject(path);
  try {
    await project.trust();
    return await work(project);
  } finally {
    await project.close();
    rmSync(top, { recursive: true });
  }
}
