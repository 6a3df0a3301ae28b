import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Activity, Entries, Entry, Failure } from "../protocol.js";
import { count, duration, titleOf, visible } from "./format.js";
import { Icon } from "./icons.js";
import { useKeys } from "./keys.js";
import { FailureNote, Lines, Time } from "./parts.js";
import { go, linkTo, type Route } from "./route.js";

interface Props {
  readonly route: Route;
  readonly timeline: Entries;
  readonly activity: Activity;
  loadOlder(): Promise<void>;
}

/** Where a click on an entry leads: to what changed with it. */
export function routeOf(workspace: string | undefined, { id, reason, from }: Entry): Route {
  if (reason === undefined) return { workspace, turn: id };
  return from === undefined ? { workspace, first: id } : { workspace, from, to: id };
}

/** The checkpoint that a view ends at. Undefined for the present. */
export function endOf({ turn, to, first }: Route): number | undefined {
  return turn ?? to ?? first;
}

export function Timeline({ route, timeline: { entries, more }, activity, loadOlder }: Props) {
  const { workspace } = route;
  const end = endOf(route);
  const present = { workspace, from: entries[0]?.id };
  const [failure, setFailure] = useState<Failure>();
  const older = () => void loadOlder().then(() => setFailure(undefined), setFailure);
  const list = useRef<HTMLOListElement>(null);
  useLayoutEffect(
    () => void list.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }),
    [end],
  );
  useKeys({
    j() {
      const next = entries.find(({ id }) => id < (end ?? Infinity));
      if (next) go(routeOf(workspace, next));
      else if (more) older();
    },
    k() {
      const next = entries.findLast(({ id }) => id > (end ?? Infinity));
      go(next ? routeOf(workspace, next) : present);
    },
  });
  const isSpanned = (id: number) => route.from !== undefined && id > route.from && id <= (end ?? Infinity);
  return (
    <ol class="timeline" ref={list} aria-label="Timeline">
      <li>
        <a
          class={activity.running.length > 0 ? "entry" : "entry minor"}
          href={linkTo(present)}
          aria-current={end === undefined || undefined}
        >
          <span class="marker">{activity.running.length > 0 ? <i class="spinner" /> : <Icon name="pencil" />}</span>
          {activity.running.length === 0 && <span class="title">Working files</span>}
          {activity.running.map(({ label, agent, at }) => (
            <>
              <span class="title">{visible(label ?? "A turn")}</span>
              <span class="meta">
                {agent && <span class="tag">{agent}</span>}
                <span>
                  running, began <Time at={at} />
                </span>
              </span>
            </>
          ))}
        </a>
      </li>
      {activity.missed.map(({ label, at, why }) => (
        <li class="entry">
          <span class="marker">
            <Icon name="warning" tone="caution" />
          </span>
          <span class="title">{visible(label ?? "A turn")}</span>
          <span class="meta caution">
            <span>
              No checkpoint, <Time at={at} />: {visible(why)}
            </span>
          </span>
        </li>
      ))}
      {entries.map((entry) => (
        <li key={entry.id}>
          <a
            class={`entry ${entry.reason && !entry.label ? "minor" : ""} ${isSpanned(entry.id) ? "spanned" : ""}`}
            href={linkTo(routeOf(workspace, entry))}
            aria-current={entry.id === end || undefined}
          >
            <Summary entry={entry} />
          </a>
        </li>
      ))}
      {more && (
        <li class="older">
          {failure && <FailureNote failure={failure} />}
          <button type="button" class="button" onClick={older}>
            Show older
          </button>
        </li>
      )}
    </ol>
  );
}

function Summary({ entry }: { entry: Entry }) {
  const { id, at, reason, label, agent, outcome, seconds, stat } = entry;
  const [files, additions, deletions] = stat ?? [];
  const icon = reason ? "checkpoint" : outcome === "failed" ? "failed" : outcome ? "stopped" : "passed";
  return (
    <>
      <span class="marker">
        <Icon name={icon} label={reason ? undefined : (outcome ?? "completed")} />
      </span>
      <span class="title">{visible(titleOf(entry))}</span>
      <span class="number">#{id}</span>
      {(reason === undefined || label) && (
        <span class="meta">
          {agent && <span class="tag">{agent}</span>}
          <span title={seconds ? `Took ${duration(seconds)}` : undefined}>
            <Time at={at} />
            {files !== undefined && ` · ${files === 0 ? "no edits" : count(files, "file")}`}
          </span>
          <Lines additions={additions} deletions={deletions} />
        </span>
      )}
    </>
  );
}
