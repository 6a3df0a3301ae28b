import type { KeptProject } from "../cli/kept-project.js";
import { CoppiceError, type DiffResult, type Output, type PathInput, type Project, type Workspace } from "../index.js";
import { parseHunks, shorten } from "./hunks.js";
import type { Hunk, Range } from "./protocol.js";

const MIB = 2 ** 20;
const LARGEST_TEXT = 8 * MIB;
const LARGEST_MEDIA = 128 * MIB;
const MOST_ANTICIPATED = 8;
const MOST_REMEMBERED = 100;

/** What the page asks about a diff: first its files, then each one's content as it comes into view. */
export class Diffs {
  /** Checkpoints never change, and the timeline counts the same files that the page then lists. */
  private readonly remembered = new Map<string, Promise<DiffResult>>();

  constructor(private readonly kept: KeptProject) {}

  files({ workspace, turn, from, to }: Range): Promise<DiffResult> {
    const key = JSON.stringify([workspace, turn, from, to]);
    const known = this.remembered.get(key);
    if (known) return known;
    const result = this.inWorkspace(workspace, (it) => it.diff({ turn, from, to, patch: false }));
    if ((turn ?? to) === undefined) return result;
    if (this.remembered.size >= MOST_REMEMBERED) this.remembered.clear();
    this.remembered.set(key, result);
    result.catch(() => this.remembered.delete(key));
    return result;
  }

  /** Begins on what is most likely to be opened, while the browser is still starting. */
  async anticipate(project: Project): Promise<void> {
    for (const { name } of project.workspaces().slice(0, MOST_ANTICIPATED)) {
      const [newest] = (await project.workspace(name).log({ limit: 1 })).checkpoints;
      if (newest?.turn) await this.files({ workspace: name, turn: newest.id });
    }
  }

  /** `paths` are one file's: two where it was renamed. */
  async hunks({ workspace, ...ends }: Range, paths: readonly PathInput[]): Promise<Hunk[]> {
    const patch = await upTo(LARGEST_TEXT, (output) =>
      this.inWorkspace(workspace, (it) => it.diff({ ...ends, paths, output })),
    );
    return parseHunks(patch.toString());
  }

  async linesAfter(range: Range, path: PathInput): Promise<string[]> {
    const text = (await this.side(range, "after", path, LARGEST_TEXT)).toString();
    return text.replace(/\n$/, "").split("\n").map(shorten);
  }

  side({ workspace, ...ends }: Range, side: "before" | "after", path: PathInput, limit = LARGEST_MEDIA) {
    return upTo(limit, (output) => this.inWorkspace(workspace, (it) => it.showSide(side, path, { ...ends, output })));
  }

  private inWorkspace<T>(name: string, work: (workspace: Workspace) => Promise<T>): Promise<T> {
    return this.kept.use((project) => work(project.workspace(name)));
  }
}

async function upTo(limit: number, produce: (output: Output) => Promise<unknown>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  await produce((chunk) => {
    size += chunk.length;
    if (size <= limit) return chunks.push(chunk);
    throw new CoppiceError("too-large", `This is over ${limit / MIB} MiB, too large for the page.`, {
      hint: "`coppice diff` and `coppice show` print it.",
    });
  });
  return Buffer.concat(chunks);
}
