import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { expect } from "vitest";
import { openProject } from "../../src/index.js";
import { Folder, scratchFolder } from "./sandbox.js";

const SAMPLES = 1;
const TEMPORARY = `-name '.coppice-*' -o -name '*~' -o -name 'index.*' -o -name 'tmp_*' -o -name objects.next -o -name moves.json -o -path '*/coppice/*tmp/*' -o -path '*/.trash/*'`;

/** With ALL_FAULTS=1, each kind of fault at each step. Otherwise SAMPLES of them, drawn by SEED. */
function chooseFaults(cleanRun, title) {
  const steps = JSON.parse(/\[\d+ steps\] (.*)/.exec(cleanRun.stderr)[1]);
  const all = steps.flatMap((kinds, at) => kinds.map((kind) => ({ kind, at: at + 1 })));
  if (process.env.ALL_FAULTS) console.log(`${title}: ${all.length} faults at ${steps.length} steps`);
  if (process.env.ALL_FAULTS) return all;
  let seed = [...title].reduce((sum, letter) => sum + letter.codePointAt(0), Number(process.env.SEED ?? 1));
  return Array.from({ length: Number(process.env.SAMPLES ?? SAMPLES) }, () => {
    seed = (seed * 48271) % 2147483647;
    return all[seed % all.length];
  });
}

/**
 * Runs `command` from the present state of `repo` and all beside it, once for each chosen fault. After
 * the next command, all must be as before or as after a clean run, sound, and free of leftovers; and
 * repeating the command must finish the job. `look` adds to what is compared.
 */
export async function expectAllOrNothing(repo, command, { look = () => undefined } = {}) {
  await repo.project.close();
  const [base, backup] = [dirname(repo.path), scratchFolder().path];
  execFileSync("cp", ["-a", base, backup]);
  const rewind = () =>
    execFileSync("sh", ["-ec", 'rm -rf "$1"; cp -a "$2" "$1"', "-", base, `${backup}/${basename(base)}`]);

  const before = await observe(repo, look);
  rewind();
  const clean = repo.cli(command, { fault: {} });
  const after = await observe(repo, look);
  expect([clean.exitCode, after], clean.stderr).not.toEqual([0, before]);
  expect(clean.exitCode, clean.stderr).toBe(0);

  for (const fault of chooseFaults(clean, String(command))) {
    rewind();
    const run = repo.cli(command, { fault });
    const title = `${fault.kind} at ${fault.at}: ${run.stderr}`;
    const state = await observe(repo, look);
    expect.soft(run.exitCode === 0 ? [after] : [before, after], title).toContainEqual(state);
    if (JSON.stringify(state) !== JSON.stringify(after)) {
      const { stderr } = repo.cli(command);
      expect.soft(await observe(repo, look), `repeated after ${title}${stderr}`).toEqual(after);
    }
    await withProject(repo, async (project) => {
      await project.gc();
      expect.soft((await project.doctor({ dryRun: true })).findings, title).toEqual([]);
    });
    expect.soft(repo.sh(`find .. ${TEMPORARY} | grep -v node_modules || true`), title).toBe("");
    repo.sh("git fsck --no-dangling; git --git-dir=.git/coppice fsck --connectivity-only --no-dangling");
  }
}

function observe(repo, look) {
  return withProject(repo, async (project) => {
    const workspaces = {};
    for (const { name, path } of project.workspaces().filter(({ path }) => existsSync(path))) {
      const { anchor } = await project.workspace(name).status();
      workspaces[name] = { anchor, ...new Folder(path).state() };
    }
    return { workspaces, removed: project.removedWorkspaces().map(({ name }) => name), more: await look(project) };
  });
}

async function withProject(repo, work) {
  const project = await openProject(repo.path);
  return work(project).finally(() => project.close());
}
