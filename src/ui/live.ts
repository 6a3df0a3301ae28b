import { isDeepStrictEqual } from "node:util";
import { explain, type History, type Project } from "../index.js";
import type { Diffs } from "./diffs.js";
import type { Activity, Failure, Pulse, Update } from "./protocol.js";
import { describeActivity, readEntries } from "./timeline.js";

interface Reading {
  readonly revision: string;
  readonly history: Promise<History>;
}

export function describeFailure(error: unknown): Failure {
  const { code, message, hint } = explain(error);
  return { code, message, hint };
}

/** What is newest in each workspace, shared by all open pages. While nothing happens, a look costs one `stat`. */
export class Watch {
  private readonly readings = new Map<string, Reading>();
  private readonly pulses = new Map<string, Pulse>();

  constructor(readonly project: Project) {}

  async newest(name: string): Promise<History> {
    const workspace = this.project.workspace(name);
    const [known, revision] = [this.readings.get(name), workspace.revision()];
    if (known?.revision === revision) return known.history;
    const history = workspace.log({ limit: 1 });
    this.readings.set(name, { revision, history });
    history.then(
      ({ checkpoints, runningTurns }) => this.pulses.set(name, [checkpoints[0]?.id ?? 0, runningTurns.length]),
      () => this.readings.delete(name),
    );
    return history;
  }

  /** It waits for no workspace, so one that is busy holds up no other. */
  lastPulses(): Map<string, Pulse> {
    const names = this.project.workspaces().map(({ name }) => name);
    for (const name of names) this.newest(name).catch(() => {});
    return new Map(names.map((name) => [name, this.pulses.get(name) ?? [0, 0]]));
  }
}

/** Knows what one page has been told, and gives it only the rest. */
export class Follower {
  private pulses = new Map<string, Pulse>();
  private activity: Activity | undefined;
  private failure: Failure | null = null;

  /** `cursor` is the newest checkpoint that the page has of `workspace`. */
  constructor(
    private readonly watch: Watch,
    private readonly diffs: Diffs,
    private readonly workspace: string | undefined,
    public cursor: number | undefined,
  ) {}

  async next(): Promise<Update | undefined> {
    const update = { ...(await this.timelineNews()), ...this.pulseNews() };
    return Object.keys(update).length > 0 ? update : undefined;
  }

  private pulseNews(): Update {
    const [told, now] = [this.pulses, this.watch.lastPulses()];
    this.pulses = now;
    const names = [...new Set([...now.keys(), ...told.keys()])];
    const changed = names.filter((name) => !isDeepStrictEqual(now.get(name), told.get(name)));
    return changed.length === 0 ? {} : { pulses: changed.map((name) => [name, now.get(name) ?? null]) };
  }

  private async timelineNews(): Promise<Update> {
    let [news, failure]: [Update, Failure | null] = [{}, null];
    try {
      if (this.workspace !== undefined) news = await this.read(this.workspace);
    } catch (error) {
      failure = describeFailure(error);
    }
    if (!isDeepStrictEqual(failure, this.failure)) news = { ...news, failure };
    this.failure = failure;
    return news;
  }

  private async read(name: string): Promise<Update> {
    const history = await this.watch.newest(name);
    const last = history.checkpoints[0]?.id ?? 0;
    const news = last === this.cursor ? {} : await this.entriesUpTo(name, last);
    const activity = describeActivity(history);
    const isSame = isDeepStrictEqual(activity, this.activity);
    [this.cursor, this.activity] = [last, activity];
    return isSame ? news : { ...news, activity };
  }

  private async entriesUpTo(name: string, last: number): Promise<Update> {
    const after = this.cursor !== undefined && this.cursor < last ? this.cursor : undefined;
    const page = await readEntries(this.watch.project.workspace(name), this.diffs, { before: last + 1, after });
    return after === undefined || page.more ? { snapshot: page } : { entries: page.entries };
  }
}
