import type { ComponentChildren } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import type { DiffResult } from "../../../index.js";
import type { Range } from "../../protocol.js";
import { address, useLoad } from "../api.js";
import { count } from "../format.js";
import { Icon } from "../icons.js";
import { useKeys } from "../keys.js";
import { Await, Blank, Lines, Note } from "../parts.js";
import { usePreference } from "../preferences.js";
import { Files } from "./files.js";
import { inTreeOrder } from "./tree.js";

const MOST_FILES = 5000;

/** `children` go at the start of the toolbar. */
export function DiffView({ range, children }: { range: Range; children: ComponentChildren }) {
  const diff = useLoad<DiffResult>(address("api/diff", range));
  const [layout, setLayout] = usePreference("layout", ["unified", "split"]);
  const [tree, toggleTree] = usePreference("tree", ["shown", "hidden"]);
  const [filter, setFilter] = useState("");
  const field = useRef<HTMLInputElement>(null);
  useKeys({ s: setLayout, b: toggleTree, "/": () => field.current?.focus() });
  const all = useMemo(() => inTreeOrder(diff.data?.files ?? []), [diff.data]);
  const files = useMemo(() => all.filter(({ path }) => fold(path).includes(fold(filter.trim()))), [all, filter]);
  const shown = useMemo(() => files.slice(0, MOST_FILES), [files]);
  const sum = (side: "additions" | "deletions") => files.reduce((lines, file) => lines + (file[side] ?? 0), 0);
  return (
    <>
      <div class="toolbar">
        <button
          type="button"
          class="button square"
          title="File tree (b)"
          aria-pressed={tree === "shown"}
          onClick={() => toggleTree()}
        >
          <Icon name="sidebar" />
        </button>
        {children}
        {diff.data && <strong>{count(files.length, "file")} changed</strong>}
        <Lines additions={sum("additions")} deletions={sum("deletions")} bar />
        <label class="field">
          <Icon name="search" />
          <input
            ref={field}
            type="search"
            placeholder="Filter files"
            aria-label="Filter files"
            value={filter}
            onInput={({ currentTarget }) => setFilter(currentTarget.value)}
            onKeyDown={({ key, currentTarget }) => (key === "Enter" || key === "Escape") && currentTarget.blur()}
          />
        </label>
        <div class="segmented">
          {(["unified", "split"] as const).map((choice) => (
            <button type="button" class="button" aria-pressed={layout === choice} onClick={() => setLayout(choice)}>
              {choice === "split" ? "Split" : "Unified"}
            </button>
          ))}
        </div>
      </div>
      <Await load={diff}>
        {({ incoming }) => (
          <>
            {incoming.length > 0 && (
              <Note tone="warning">
                A pull or a branch switch changed {count(incoming.length, "file")} during this turn. Those changes are
                left out.
              </Note>
            )}
            {files.length > MOST_FILES && (
              <Note tone="warning">
                Only the first {count(MOST_FILES, "file")} are shown. The filter reaches the rest.
              </Note>
            )}
            {files.length > 0 ? (
              <Files
                key={filter}
                range={range}
                files={shown}
                isSplit={layout === "split"}
                showsTree={tree === "shown"}
              />
            ) : (
              <Blank
                icon={all.length > 0 ? "search" : "file"}
                title={all.length > 0 ? "No file matches" : "No files changed"}
              >
                <p>
                  {all.length > 0
                    ? "Clear the filter to see them all."
                    : "Choose another turn, or two other ends to compare."}
                </p>
              </Blank>
            )}
          </>
        )}
      </Await>
    </>
  );
}

function fold(text: string): string {
  return text.normalize().toLowerCase().replaceAll("\\", "/");
}
