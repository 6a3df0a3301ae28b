import { useEffect, useState } from "preact/hooks";
import type { Overlap, WorkspaceList } from "../../index.js";
import { address, useLoad } from "./api.js";
import { visible } from "./format.js";
import { Note } from "./parts.js";
import { linkTo } from "./route.js";

const MOST_PATHS = 3;
const STAY_MS = 700;

/** Finding them scans every workspace, so it waits until a diff is drawn and its reader has stayed. */
export function useOverlaps(): readonly Overlap[] | undefined {
  const [hasStayed, setStayed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setStayed(true), STAY_MS);
    return () => clearTimeout(timer);
  }, []);
  return useLoad<WorkspaceList>(hasStayed ? address("api/workspaces") : undefined).data?.overlaps;
}

function othersOf({ workspaces }: Overlap, workspace: string): readonly string[] {
  return workspaces.includes(workspace) ? workspaces.filter((name) => name !== workspace) : [];
}

export function OverlapTags({ workspace, overlap }: { workspace: string; overlap: Overlap }) {
  return othersOf(overlap, workspace).map((other) => (
    <a class="tag caution" href={linkTo({ workspace: other })}>
      also changed in {visible(other)}
    </a>
  ));
}

/** Names each other workspace that has changed the same files as this one. */
export function OverlapNote({ workspace, overlaps }: { workspace: string; overlaps: readonly Overlap[] }) {
  const others = [...new Set(overlaps.flatMap((overlap) => othersOf(overlap, workspace)))];
  if (others.length === 0) return null;
  return (
    <Note tone="warning">
      {others.map((other) => {
        const paths = overlaps
          .filter((overlap) => othersOf(overlap, workspace).includes(other))
          .map(({ path }) => visible(path));
        return (
          <p>
            <a href={linkTo({ workspace: other })}>{other}</a> has also changed{" "}
            <code>{paths.slice(0, MOST_PATHS).join(", ")}</code>
            {paths.length > MOST_PATHS && <span title={paths.join("\n")}> and {paths.length - MOST_PATHS} more</span>}
          </p>
        );
      })}
    </Note>
  );
}
