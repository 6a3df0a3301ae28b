import type { CheckpointInfo } from "../../index.js";
import type { Entry } from "../protocol.js";
import { useActions } from "./actions.js";
import { address, useLoad } from "./api.js";
import { duration, titleOf, visible } from "./format.js";
import { Icon } from "./icons.js";
import { useKeys } from "./keys.js";
import { Note, Time } from "./parts.js";
import { go, type Route } from "./route.js";
import { endOf } from "./timeline.js";

interface Props {
  readonly route: Route & { readonly workspace: string };
  readonly entries: readonly Entry[];
}

const LONG_TITLE = 70;

const OUTCOMES = {
  completed: { icon: "passed", title: "Completed" },
  failed: { icon: "failed", title: "Failed" },
  interrupted: { icon: "stopped", title: "Interrupted" },
} as const;

/** Says what is on the screen, and offers what can be done with the checkpoint at its end. */
export function Heading({ route, entries, onRefresh }: Props & { onRefresh(): void }) {
  const { workspace, turn, from } = route;
  const id = endOf(route);
  const { data: info } = useLoad<CheckpointInfo | null>(id ? address("api/checkpoint", { workspace, id }) : undefined);
  const entry = entries.find((candidate) => candidate.id === id);
  const isOneStep = id !== undefined && (from === undefined || (entry?.reason && entry.from === from));
  const fullLabel = info?.reason === "turn-start" ? undefined : info?.label;
  const title = isOneStep
    ? (fullLabel ?? (entry ? titleOf(entry) : "Checkpoint"))
    : id === undefined
      ? `Changes since #${from}`
      : `Changes from #${from} to`;
  const act = useActions();
  const offer = (kind: "restore" | "revert" | "fork") => () => act({ kind, workspace, id });
  useKeys(info ? { r: offer("restore"), f: offer("fork"), v: turn !== undefined && offer("revert") } : {});
  return (
    <>
      <header class="heading">
        <h1 class={title.length > LONG_TITLE ? "long" : undefined}>
          {visible(title)} {id && <span class={isOneStep ? "muted" : ""}>#{id}</span>}
        </h1>
        {info && (
          <div class="actions">
            {turn && (
              <button
                type="button"
                class="button"
                title="Take this turn back, and keep later edits (v)"
                onClick={offer("revert")}
              >
                <Icon name="revert" /> Revert
              </button>
            )}
            <button type="button" class="button" title="Start a new workspace from here (f)" onClick={offer("fork")}>
              <Icon name="fork" /> Fork
            </button>
            <button
              type="button"
              class="button"
              title={`Put the workspace back to #${id} (r)`}
              onClick={offer("restore")}
            >
              <Icon name="restore" /> Restore
            </button>
          </div>
        )}
        {id === undefined && (
          <div class="actions">
            <button type="button" class="button" onClick={onRefresh}>
              Refresh
            </button>
          </div>
        )}
        <p class="facts">
          {info && <Facts info={info} isTurn={turn !== undefined} />}
          {id === undefined && "Up to the working files, which may still be changing."}
        </p>
      </header>
      {turn && info?.turn?.overlapped && (
        <Note tone="warning">Another turn ran here at the same time, so some of these edits may be its.</Note>
      )}
    </>
  );
}

function Facts({ info: { turn, time, head, paused }, isTurn }: { info: CheckpointInfo; isTurn: boolean }) {
  const facts = isTurn ? turn : undefined;
  return (
    <>
      {facts && (
        <span class={`state ${facts.outcome}`}>
          <Icon name={OUTCOMES[facts.outcome].icon} />
          {OUTCOMES[facts.outcome].title}
          {facts.exitCode ? `, exit ${facts.exitCode}` : ""}
        </span>
      )}
      <span>
        {facts?.agent && <strong title={facts.conversation}>{facts.agent} </strong>}
        {facts
          ? `${facts.agent ? "worked" : "Ran"} for ${duration((Date.parse(time) - Date.parse(facts.startedAt)) / 1000)}`
          : "Saved"}
        {head?.branch && (
          <>
            {" "}
            on <code class="ref">{visible(head.branch)}</code>
          </>
        )}
        {head?.commit && (
          <>
            {" "}
            at <code class="ref">{head.commit.slice(0, 7)}</code>
          </>
        )}
        {paused && ` during a ${paused}`} · <Time at={time} />
      </span>
    </>
  );
}

/** Chooses any two ends. */
export function RangePicker({ route, entries }: Props) {
  const { workspace, turn } = route;
  const to = endOf(route);
  const from = route.from ?? entries.find(({ id }) => id === turn)?.from;
  const picker = (end: "from" | "to", chosen: number | undefined) => (
    <label class="button picker">
      <span class="muted">{end}</span> {chosen ? `#${chosen}` : end === "to" ? "working files" : "its start"}
      <Icon name="chevron" />
      <select
        aria-label={`Compare ${end}`}
        value={chosen ?? ""}
        onChange={({ currentTarget }) =>
          go({ workspace, from: from ?? entries.at(-1)?.id, to, [end]: Number(currentTarget.value) || undefined })
        }
      >
        {end === "to" && <option value="">Working files</option>}
        {entries.map((entry) => (
          <option value={entry.id}>{`#${entry.id}  ${visible(titleOf(entry))}`}</option>
        ))}
      </select>
    </label>
  );
  return (
    <div class="segmented">
      {picker("from", from)}
      {picker("to", to)}
    </div>
  );
}
