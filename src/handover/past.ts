import type { Capture, GitState, Snapshot } from "../checkpoints/capture.js";
import { endsOf } from "../checkpoints/locked-workspace.js";
import { type BytePath, nameOf } from "../core/paths.js";
import { isEnvFile } from "../files/coverage.js";
import { IgnoreChecker } from "../files/ignore-rules.js";
import type { Oid } from "../git/objects.js";
import { reinstate } from "../store/transfer.js";
import { type LocalForm, readPast, type Survey, surveySnapshot } from "./form/read.js";
import { diffTrees, editTree, findInTree } from "./form/trees.js";
import type { Workbench } from "./form/workbench.js";

/** Puts checkpoints into Git's form, without the files that have become ignored or private since. */
export class PastReader {
  private readonly verdicts = new Map<Oid, boolean>();

  constructor(
    private readonly bench: Workbench,
    private readonly present: Capture,
  ) {}

  async read(snapshot: Snapshot): Promise<LocalForm> {
    const { bench, present } = this;
    const { head } = snapshot.git as GitState;
    const commits = [head.commit, snapshot.anchor].filter((oid) => oid !== undefined);
    await reinstate(endsOf(bench.held, bench.checkout), { commits, others: [] }, present.commits);
    const survey = await this.withoutSecrets(
      await surveySnapshot(bench, snapshot),
      await bench.objects.treeOf(head.commit),
    );
    return readPast(bench, snapshot, survey, present.snapshot);
  }

  /** Whether commits that were amended or reset away since would bring such a file along. */
  async commitsHoldSecrets(commit: Oid): Promise<boolean> {
    const known = this.verdicts.get(commit);
    if (known !== undefined) return known;
    const added = ["log", "--format=", "--name-only", "-z", "--no-renames", "-m", "--root", "--diff-filter=A"];
    const paths = await this.bench.git.fields([...added, commit, "--not", ...this.present.commits, "--remotes", "--"]);
    const verdict = (await this.findSecrets(paths)).size > 0;
    this.verdicts.set(commit, verdict);
    return verdict;
  }

  private async withoutSecrets(survey: Survey, headTree: Oid): Promise<Survey> {
    const { objects } = this.bench;
    const staged = await diffTrees(objects, headTree, survey.staged);
    const added = [...staged, ...survey.changes].filter(({ before }) => before === undefined);
    const secrets = new Set<BytePath>();
    for (const path of await this.findSecrets([...added, ...survey.marks].map(({ path }) => path)))
      if (!(await findInTree(objects, headTree, path))) secrets.add(path);
    return {
      ...survey,
      staged: await editTree(objects, survey.staged, new Map([...secrets].map((path) => [path, undefined]))),
      marks: survey.marks.filter(({ path }) => !secrets.has(path)),
      changes: survey.changes.filter(({ path }) => !secrets.has(path)),
    };
  }

  /** Those of `paths` that would not be sent if they were on disk today. */
  private async findSecrets(paths: readonly BytePath[]): Promise<Set<BytePath>> {
    const { objects, git } = this.bench;
    const index = this.present.repository.currentIndex();
    const headTree = await objects.treeOf(this.present.snapshot.git?.head.commit);
    const secrets = new Set<BytePath>();
    const untracked = [];
    for (const path of new Set(paths)) {
      const at = index.seek(path);
      if (isEnvFile(nameOf(path)) && !(await findInTree(objects, headTree, path))) secrets.add(path);
      else if (at === index.size || index.pathAt(at) !== path) untracked.push(path);
    }
    if (untracked.length === 0) return secrets;
    const checker = new IgnoreChecker(git);
    const ignored = await checker.ignores(untracked).finally(() => checker.close());
    return new Set([...secrets, ...untracked.filter((_, at) => ignored[at])]);
  }
}
