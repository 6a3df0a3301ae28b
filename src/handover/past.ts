import type { Capture, GitState, Snapshot } from "../checkpoints/capture.js";
import { endsOf } from "../checkpoints/locked-workspace.js";
import { exposureOf } from "../checkpoints/restore/exposed.js";
import { ancestorsOf, type BytePath, nameOf } from "../core/paths.js";
import { isEnvFile } from "../files/coverage.js";
import { IgnoreChecker } from "../files/ignore-rules.js";
import type { Oid } from "../git/objects.js";
import { reinstate } from "../store/transfer.js";
import { findDrivers } from "./form/conversions.js";
import { commitsOf, type Form } from "./form/form.js";
import type { Here } from "./form/here.js";
import { type LocalForm, readPast, type Survey, surveySnapshot } from "./form/read.js";
import { diffTrees, editTree, findInTree, leafOf, type TreeEdits } from "./form/trees.js";
import type { Workbench } from "./form/workbench.js";
import { findFilteredVersions } from "./plain-text.js";

/** Puts checkpoints into Git's form, without the files that have become ignored or private since. */
export class PastReader {
  private readonly verdicts = new Map<string, boolean>();
  private readonly present: Capture;
  private readonly today: LocalForm;
  private readonly marked: ReadonlySet<BytePath>;

  constructor(
    private readonly bench: Workbench,
    { present, local }: Here,
  ) {
    this.present = present;
    this.today = local;
    this.marked = new Set(local.marks.map(({ path }) => path));
  }

  /** Undefined for a state that cannot leave without a secret or a filtered file's plain text. */
  async read(snapshot: Snapshot): Promise<LocalForm | undefined> {
    const { bench, present } = this;
    const { head } = snapshot.git as GitState;
    const survey = await this.withoutSecrets(
      await surveySnapshot(bench, snapshot),
      await bench.objects.treeOf(head.commit),
    );
    const form = await readPast(bench, snapshot, survey, present.snapshot);
    await reinstate(endsOf(bench.held, bench.checkout), { commits: commitsOf(form), others: [] }, present.commits);
    return (await this.commitsLeak(commitsOf(form))) || (await this.editsLeak(form, snapshot)) ? undefined : form;
  }

  /** Whether commits that were amended or reset away since hold such a file. */
  private async commitsLeak(commits: readonly Oid[]): Promise<boolean> {
    const { git, objects } = this.bench;
    const givenUp = commits.filter((commit) => !this.present.commits.includes(commit));
    const known = givenUp.length === 0 ? false : this.verdicts.get(`${givenUp}`);
    if (known !== undefined) return known;
    const log = ["log", "--format=", "--raw", "--no-abbrev", "-z", "--no-renames", "--diff-merges=separate", "--root"];
    const range = [...givenUp, "--not", ...this.present.commits, "--remotes", "--"];
    const fields = await git.fields([...log, "--no-show-signature", "--diff-filter=d", ...range]);
    const versions = [];
    for (let at = 0; at < fields.length; at += 2) {
      const [path, oid] = [`${fields[at + 1]}`, fields[at]?.split(" ")[3]];
      if ((await findInTree(objects, this.today.files, path))?.oid !== oid) versions.push(path);
    }
    const verdict = (await this.findSecrets(versions)).size + (await findDrivers(this.bench, versions)).size > 0;
    this.verdicts.set(`${givenUp}`, verdict);
    return verdict;
  }

  /** Of a filtered file, only what its filter has made of it just now is known not to be plain text. */
  private async editsLeak(form: Form, { files }: Snapshot): Promise<boolean> {
    const { objects } = this.bench;
    for (const { path, oid } of await findFilteredVersions(this.bench, form, this.today)) {
      const [cleaned, raw] = [await findInTree(objects, form.files, path), await findInTree(objects, files.tree, path)];
      if (oid !== cleaned?.oid || oid === raw?.oid) return true;
    }
    return false;
  }

  /** Such a file is left as its commit has it, if that has it at all. */
  private async withoutSecrets(survey: Survey, headTree: Oid): Promise<Survey> {
    const { objects } = this.bench;
    const written = [...(await diffTrees(objects, headTree, survey.staged)), ...survey.changes].filter(
      ({ after }) => after,
    );
    const secrets = await this.findSecrets([...written, ...survey.marks].map(({ path }) => path));
    const committed: TreeEdits = new Map();
    for (const path of secrets) committed.set(path, leafOf(await findInTree(objects, headTree, path)));
    return {
      ...survey,
      staged: await editTree(objects, survey.staged, committed),
      marks: survey.marks.filter(({ path }) => !secrets.has(path)),
      changes: survey.changes.filter(({ path }) => !secrets.has(path)),
    };
  }

  /** Those of `paths` that would not be sent if they were on disk today. */
  private async findSecrets(paths: readonly BytePath[]): Promise<Set<BytePath>> {
    const { objects, git } = this.bench;
    // Git cannot say what it would ignore behind a link.
    const isBehindLink = (path: BytePath) =>
      ancestorsOf(path).some((at) => this.present.nodes.entry(at)?.kind === "link");
    const isExposed = exposureOf(this.bench.held);
    const secrets = new Set<BytePath>();
    const untracked = [];
    for (const path of new Set(paths)) {
      if (this.marked.has(path) || leafOf(await findInTree(objects, this.today.staged, path))) continue;
      if (isEnvFile(nameOf(path)) || isExposed(path) || isBehindLink(path)) secrets.add(path);
      else untracked.push(path);
    }
    if (untracked.length === 0) return secrets;
    const checker = new IgnoreChecker(git);
    const ignored = await checker.ignores(untracked).finally(() => checker.close());
    return new Set([...secrets, ...untracked.filter((_, at) => ignored[at])]);
  }
}
