import { useLayoutEffect, useState } from "preact/hooks";
import type { Entry } from "../protocol.js";
import { useActions } from "./actions.js";
import { DiffView } from "./diff/view.js";
import { Heading, RangePicker } from "./heading.js";
import { Icon } from "./icons.js";
import { useKeys } from "./keys.js";
import type { Live } from "./live.js";
import { Blank, FailureNote, Loading, Pane } from "./parts.js";
import { go, linkTo, type Route } from "./route.js";
import { endOf, routeOf, Timeline } from "./timeline.js";

type Here = Route & { readonly workspace: string };

export function WorkspaceView({ route, live }: { route: Here; live: Live }) {
  const { workspace } = route;
  const { timeline, activity, failure, pulses } = live;
  const isChosen = (endOf(route) ?? route.from) !== undefined;
  const entries = timeline?.entries ?? [];
  const opening = entries.find(({ reason }) => reason === undefined) ?? entries[0];
  // The choice goes into the address, so a turn that ends later does not take the screen from a reader.
  useLayoutEffect(() => {
    if (!isChosen && opening) go(routeOf(workspace, opening), { replace: true });
  }, [isChosen, opening]);
  const act = useActions();
  const undo = activity?.undo && (() => act({ kind: "undo", workspace }));
  useKeys({ u: undo });
  const isEmpty = timeline?.entries.length === 0;
  return (
    <div class="workspace">
      <aside>
        <Switcher current={workspace} pulses={pulses} />
        <h2>
          Timeline
          {undo && (
            <button type="button" class="link" onClick={undo}>
              Undo {activity?.undo}
            </button>
          )}
        </h2>
        {timeline && activity && (!isEmpty || activity.missed.length > 0) && (
          <Timeline route={route} timeline={timeline} activity={activity} loadOlder={live.loadOlder} />
        )}
      </aside>
      <Pane key={linkTo(route)}>
        {failure ? (
          <FailureNote failure={failure} />
        ) : isEmpty ? (
          <Blank icon="checkpoint" title="No checkpoints here yet">
            <p>
              Run <code>coppice init</code> once, and each turn of your agent appears here as it happens. Or wrap any
              command:
            </p>
            <pre>coppice run -w {workspace} -- COMMAND</pre>
          </Blank>
        ) : isChosen ? (
          <Changes route={route} entries={entries} />
        ) : (
          <Loading />
        )}
      </Pane>
    </div>
  );
}

function Changes({ route, entries }: { route: Here; entries: readonly Entry[] }) {
  const { workspace, turn, from, to, first } = route;
  const [looks, setLooks] = useState(0);
  return (
    <>
      <Heading route={route} entries={entries} onRefresh={() => setLooks(looks + 1)} />
      {first ? (
        <Blank icon="checkpoint" title="This is the oldest checkpoint">
          <p>
            There is none before it to compare with.{" "}
            <a href={linkTo({ workspace, from: first })}>See all that has changed since.</a>
          </p>
        </Blank>
      ) : (
        <DiffView key={looks} range={{ workspace, turn, from, to }}>
          <RangePicker route={route} entries={entries} />
        </DiffView>
      )}
    </>
  );
}

function Switcher({ current, pulses }: { current: string; pulses: Live["pulses"] }) {
  const names = [...pulses.keys()];
  const step = (by: number) => () => go({ workspace: names.at((names.indexOf(current) + by) % names.length) });
  useKeys({ "]": step(1), "[": step(-1) });
  return (
    <nav class="switcher" aria-label="Workspaces">
      {[...pulses].map(([workspace, [, running]]) => (
        <a key={workspace} href={linkTo({ workspace })} aria-current={workspace === current && "page"}>
          <Icon name={workspace === "root" ? "folder" : "branch"} />
          <span class="title">{workspace}</span>
          {running > 0 && <i class="spinner" role="img" aria-label="A turn is running" />}
        </a>
      ))}
    </nav>
  );
}
