import { capture, type Snapshot } from "../checkpoints/capture.js";
import { describeSkipped, type SkippedPath } from "../checkpoints/history.js";
import type { LockedWorkspace } from "../checkpoints/locked-workspace.js";
import { draftCheckpoint, readCheckpoint } from "../checkpoints/records.js";
import type { Session } from "../checkpoints/session.js";
import type { OperationOptions } from "../core/pace.js";
import { type BytePath, childOf, isWithin, relativeTo, toBytePath, toText } from "../core/paths.js";
import { describeSource, type Source } from "../evidence/receipt.js";
import { isContent } from "../files/entry.js";
import { unpack } from "../files/file-table.js";
import { foldersOf } from "../files/nodes.js";
import type { GitLocation } from "../git/location.js";
import type { Store } from "../store/store.js";
import { describeGitFolder, type GitFolder } from "./workers/git-folder.js";

/** The state that a run tests. It is fixed at the start, so the workspace is free from then on. */
export interface Subject {
  readonly workspace: string;
  readonly checkpoint?: number;
  readonly snapshot: Snapshot;
  readonly source: Source;
  /** What the present state has and no checkpoint can hold, so that the workers lack it. */
  readonly skipped: readonly SkippedPath[];
  readonly gitFolder: GitFolder | undefined;
  /** The checkout whose dependencies the workers get. */
  readonly home: GitLocation;
  /** All files in one of its folders, by their paths from there. */
  filesIn(folder: string): Promise<string[]>;
}

interface State {
  readonly id?: number;
  readonly snapshot: Snapshot;
  readonly skipped?: readonly SkippedPath[];
}

/** `at` is the number of a checkpoint, or a state that is in the store. The default is the present. */
export function fixSubject(
  session: Session,
  at: number | Snapshot | undefined,
  options: OperationOptions,
): Promise<Subject> {
  return session.locked(options, async (held) => {
    const { name: workspace, ledger, objects, store, checkout } = held;
    const state: State =
      typeof at === "number"
        ? await readCheckpoint(held, { workspace, id: at })
        : at
          ? { snapshot: at }
          : await savePresent(held);
    const { id, snapshot, skipped = [] } = state;
    // The workers read it from the store.
    await ledger.publish(objects);
    const [source, gitFolder] = await Promise.all([
      describeSource(held, snapshot),
      describeGitFolder(held, snapshot.git?.head),
    ]);
    return {
      workspace,
      checkpoint: id,
      snapshot,
      source,
      skipped,
      gitFolder,
      home: checkout ?? { workTree: session.path, gitDir: store.path, commonDir: store.path },
      filesIn: (folder) => filesIn(store, snapshot, folder),
    };
  });
}

/** As `Subject.filesIn`, for the present state, of which it takes no checkpoint. */
export function presentFilesIn(session: Session, folder: string, options: OperationOptions): Promise<string[]> {
  return session.locked(options, async (held) => {
    const { nodes } = await capture(held, { full: false });
    const paths = foldersOf(nodes.top).flatMap(([path, { files }]) =>
      [...unpack(files).keys()].map((name) => childOf(path, name)),
    );
    return below(
      folder,
      paths.filter((path) => isContent(nodes.entry(path))),
    );
  });
}

export async function savePresent(held: LockedWorkspace): Promise<State> {
  const present = await capture(held, { full: true });
  const draft = draftCheckpoint(held, present, { reason: "manual", label: "test" });
  if (draft.isNew) await held.ledger.commit(draft.state, draft.refs);
  return { id: draft.id, snapshot: present.snapshot, skipped: describeSkipped(present) };
}

async function filesIn({ git }: Store, { files }: Snapshot, folder: string): Promise<string[]> {
  return below(folder, await git.fields(["ls-tree", "-r", "-z", "--name-only", files.tree]));
}

function below(folder: string, paths: readonly BytePath[]): string[] {
  const top = toBytePath(folder);
  return paths.filter((path) => isWithin(path, top)).map((path) => toText(relativeTo(top, path)));
}
