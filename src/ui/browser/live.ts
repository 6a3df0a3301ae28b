import { useEffect, useState } from "preact/hooks";
import type { Activity, Entries, Failure, Pulse, Update } from "../protocol.js";
import { address, request } from "./api.js";

export interface Live {
  readonly connection: "connecting" | "live" | "lost";
  readonly pulses: ReadonlyMap<string, Pulse>;
  readonly timeline?: Entries;
  readonly activity?: Activity;
  readonly failure?: Failure | null;
  loadOlder(): Promise<void>;
}

interface State extends Omit<Live, "loadOlder"> {
  readonly workspace?: string;
}

/** Follows every workspace's pulse, and the timeline of one. */
export function useLive(workspace: string | undefined): Live {
  const [state, setState] = useState<State>({ connection: "connecting", pulses: new Map() });

  useEffect(() => {
    let source: EventSource | undefined;
    let cursor: string | undefined;
    // A browser gives a server six connections, so hidden tabs hand theirs back.
    const connect = () => {
      source?.close();
      if (document.hidden) return;
      let isFirst = true;
      source = new EventSource(address("api/live", { workspace, cursor }));
      source.onopen = () => setState((known) => ({ ...known, connection: "live" }));
      source.onerror = () => {
        isFirst = true;
        setState((known) => ({ ...known, connection: "lost" }));
      };
      source.onmessage = ({ data, lastEventId }) => {
        const afresh = isFirst && { pulses: new Map(), failure: null };
        [isFirst, cursor] = [false, lastEventId || cursor];
        setState((known) => apply({ ...about(workspace, known), ...afresh }, JSON.parse(data)));
      };
    };
    connect();
    document.addEventListener("visibilitychange", connect);
    return () => {
      document.removeEventListener("visibilitychange", connect);
      source?.close();
    };
  }, [workspace]);

  const loadOlder = async () => {
    const before = state.timeline?.entries.at(-1)?.id;
    const { entries, more } = await request<Entries>(address("api/entries", { workspace, before }));
    setState((known) =>
      known.workspace === workspace && known.timeline && known.timeline.entries.at(-1)?.id === before
        ? { ...known, timeline: { entries: [...known.timeline.entries, ...entries], more } }
        : known,
    );
  };
  return { ...about(workspace, state), loadOlder };
}

function about(workspace: string | undefined, state: State): State {
  return state.workspace === workspace ? state : { workspace, connection: state.connection, pulses: state.pulses };
}

function apply(state: State, { pulses: changes, snapshot, entries, ...rest }: Update): State {
  const pulses = new Map(state.pulses);
  for (const [name, pulse] of changes ?? []) {
    if (pulse) pulses.set(name, pulse);
    else pulses.delete(name);
  }
  const known = snapshot ?? state.timeline;
  const timeline = known && entries ? { ...known, entries: [...entries, ...known.entries] } : known;
  return { ...state, ...rest, pulses, timeline };
}
