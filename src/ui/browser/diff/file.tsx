import { useMemo, useState } from "preact/hooks";
import type { ChangedFile, Overlap } from "../../../index.js";
import { isImage } from "../../media.js";
import type { Hunk, Range } from "../../protocol.js";
import { address, useLoad } from "../api.js";
import { count, visible } from "../format.js";
import { Icon } from "../icons.js";
import { OverlapTags } from "../overlaps.js";
import { Await, Lines } from "../parts.js";
import { Images } from "./images.js";
import { Table } from "./table.js";

interface Props {
  readonly range: Range;
  readonly file: ChangedFile;
  readonly isSplit: boolean;
  readonly overlap?: Overlap;
}

const LARGE_LINES = 800;
const MOST_LINES = 20_000;
const GENERATED = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum|[^/]*\.(lock|min\.js|min\.css|map))$/;
const LINE_PX = 20;
const HEADER_PX = 42;
const REMARK_PX = 72;

function changedLines({ additions = 0, deletions = 0 }: ChangedFile): number {
  return additions + deletions;
}

function loadsByItself(file: ChangedFile): boolean {
  return changedLines(file) <= LARGE_LINES && !GENERATED.test(file.path);
}

/** A guess, which holds the file's place until it comes into view. */
export function heightOf(file: ChangedFile): number {
  const context = file.status === "added" || file.status === "deleted" ? 0 : 8;
  const lines = loadsByItself(file) ? changedLines(file) : 0;
  return HEADER_PX + (lines > 0 ? (lines + context) * LINE_PX : REMARK_PX);
}

export function FileCard(props: Props) {
  const { range, file, overlap } = props;
  const [isOpen, setOpen] = useState(true);
  const { status, mode, from, path } = file;
  // The list is drawn again whenever another file comes into view.
  const content = useMemo(() => <Content {...props} />, [file, props.isSplit]);
  return (
    <>
      <header>
        <button type="button" class="disclosure" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name="chevron" />
          <h3>
            {from && <span class="muted">{visible(from.path)} → </span>}
            {visible(path)}
          </h3>
        </button>
        {status !== "modified" && <span class={`tag ${status}`}>{status}</span>}
        {mode && <span class="tag">{`${mode.from.toString(8)} → ${mode.to.toString(8)}`}</span>}
        {overlap && <OverlapTags workspace={range.workspace} overlap={overlap} />}
        <Lines additions={file.additions} deletions={file.deletions} bar />
      </header>
      {isOpen && content}
    </>
  );
}

function Content(props: Props) {
  const { range, file } = props;
  if (file.private) {
    return (
      <p class="remark">
        <Icon name="lock" /> This file is private. Checkpoints hold it, and no diff shows it.
      </p>
    );
  }
  if (file.skipped) return <p class="remark">A checkpoint had to skip this file ({file.skipped}).</p>;
  const side = (name: string, { path, pathBase64 }: Pick<ChangedFile, "path" | "pathBase64">) =>
    address(`api/side/${name}`, { ...range, path, pathBase64 });
  const hasPicture = isImage(file.path);
  const hasText = changedLines(file) > 0;
  const why = file.binary
    ? "This is a binary file."
    : file.from || file.mode
      ? "Its content is the same."
      : "This file is empty.";
  return (
    <>
      {hasPicture && (
        <Images
          before={file.status === "added" ? undefined : side("before", file.from ?? file)}
          after={file.status === "deleted" ? undefined : side("after", file)}
        />
      )}
      {hasText ? <Text {...props} /> : !hasPicture && <p class="remark">{why}</p>}
    </>
  );
}

function Text({ range, file, isSplit }: Props) {
  const { path, pathBase64, from, status } = file;
  const [isWanted, setWanted] = useState(loadsByItself(file));
  const query = { ...range, path, pathBase64, old: from?.path, oldBase64: from?.pathBase64 };
  const hunks = useLoad<Hunk[]>(isWanted ? address("api/hunks", query) : undefined);
  if (!isWanted) {
    const lines = changedLines(file);
    return (
      <p class="remark">
        {count(lines, "changed line")}
        {GENERATED.test(path) ? " in a generated file." : "."}
        {lines > MOST_LINES ? (
          <span>
            That is too many for the page; <code>coppice diff</code> prints them.
          </span>
        ) : (
          <button type="button" class="link" onClick={() => setWanted(true)}>
            Load diff
          </button>
        )}
      </p>
    );
  }
  const hasTwoSides = status !== "added" && status !== "deleted";
  return (
    <div style={hunks.data || hunks.failure ? undefined : { minHeight: `${heightOf(file) - HEADER_PX}px` }}>
      <Await load={hunks}>
        {(data) => (
          <Table path={path} hunks={data} linesUrl={address("api/lines", query)} isSplit={isSplit && hasTwoSides} />
        )}
      </Await>
    </div>
  );
}
