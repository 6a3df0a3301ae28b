import { isDeepStrictEqual } from "node:util";
import { describeFailure } from "../cli/failure.js";
import type { KeptProject } from "../cli/kept-project.js";
import type { History, Project, Workspace } from "../index.js";
import type { Diffs } from "./diffs.js";
import type { Activity, Failure, Pulse, Update } from "./protocol.js";
import { describeActivity, readEntries } from "./timeline.js";

interface Reading {
  readonly revision: string;
  readonly history: Promise<History>;
  goodUntil: number;
}

/** An agent that is killed changes no record, and only a new reading closes its turn. */
const DOUBT_RUNNING_AFTER_MS = 3000;

/** What is newest in each workspace, shared by all open pages. While nothing happens, a look takes no lock. */
export class Watch {
  private readonly readings = new Map<string, Reading>();
  private readonly pulses = new Map<string, Pulse>();

  newest(workspace: Workspace): Promise<History> {
    const { name } = workspace;
    const [known, revision] = [this.readings.get(name), workspace.revision()];
    if (known?.revision === revision && Date.now() < known.goodUntil) return known.history;
    const reading = { revision, history: workspace.log({ limit: 1 }), goodUntil: Infinity };
    this.readings.set(name, reading);
    reading.history.then(
      ({ checkpoints, runningTurns }) => {
        this.pulses.set(name, [checkpoints[0]?.id ?? 0, runningTurns.length]);
        if (runningTurns.length > 0) reading.goodUntil = Date.now() + DOUBT_RUNNING_AFTER_MS;
      },
      () => this.readings.delete(name),
    );
    return reading.history;
  }

  /** It waits for no workspace, so one that is busy or broken holds up no other. */
  lastPulses(project: Project): Map<string, Pulse> {
    const names = project.workspaces().map(({ name }) => name);
    const read = async (name: string) => this.newest(project.workspace(name));
    for (const name of names) read(name).catch(() => {});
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

  async next(kept: KeptProject): Promise<Update | undefined> {
    let [news, failure]: [Update, Failure | null] = [{}, null];
    try {
      await kept.use(async (project) => {
        try {
          if (this.workspace !== undefined) news = await this.timelineNews(project.workspace(this.workspace));
        } finally {
          news = { ...news, ...this.pulseNews(project) };
        }
      });
    } catch (error) {
      failure = describeFailure(error);
    }
    if (!isDeepStrictEqual(failure, this.failure)) news = { ...news, failure };
    this.failure = failure;
    return Object.keys(news).length > 0 ? news : undefined;
  }

  private pulseNews(project: Project): Update {
    const [told, now] = [this.pulses, this.watch.lastPulses(project)];
    this.pulses = now;
    const names = [...new Set([...now.keys(), ...told.keys()])];
    const changed = names.filter((name) => !isDeepStrictEqual(now.get(name), told.get(name)));
    return changed.length === 0 ? {} : { pulses: changed.map((name) => [name, now.get(name) ?? null]) };
  }

  private async timelineNews(workspace: Workspace): Promise<Update> {
    const history = await this.watch.newest(workspace);
    const last = history.checkpoints[0]?.id ?? 0;
    const news = last === this.cursor ? {} : await this.entriesUpTo(workspace, last);
    const activity = describeActivity(history);
    const isSame = isDeepStrictEqual(activity, this.activity);
    [this.cursor, this.activity] = [last, activity];
    return isSame ? news : { ...news, activity };
  }

  private async entriesUpTo(workspace: Workspace, last: number): Promise<Update> {
    const after = this.cursor !== undefined && this.cursor < last ? this.cursor : undefined;
    const page = await readEntries(workspace, this.diffs, { before: last + 1, after });
    return after === undefined || page.more ? { snapshot: page } : { entries: page.entries };
  }
}
