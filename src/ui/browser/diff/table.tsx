import { useMemo, useState } from "preact/hooks";
import type { Hunk } from "../../protocol.js";
import { useLoad } from "../api.js";
import { count, visible } from "../format.js";
import { Icon } from "../icons.js";
import { FailureNote } from "../parts.js";
import { type Span, useColours } from "./highlight.js";
import { changedPart, pairsOf } from "./partners.js";
import { LINES_PER_UNFOLD, type Line, type Section, sectionsOf } from "./sections.js";

interface Props {
  readonly path: string;
  readonly hunks: readonly Hunk[];
  /** Where the whole new file can be had. */
  readonly linesUrl: string;
  readonly isSplit: boolean;
}

const TONES = { " ": "same", "+": "plus", "-": "minus" };
const ENDINGS = { LF: "LF", CRLF: "CRLF", none: "no line break" };

export function Table({ path, hunks, linesUrl, isSplit }: Props) {
  const [unfolded, setUnfolded] = useState<readonly number[]>([]);
  const file = useLoad<string[]>(unfolded.length > 0 ? linesUrl : undefined);
  const sections = useMemo(() => sectionsOf(hunks, file.data, unfolded), [hunks, file.data, unfolded]);
  const colours = useColours(path, sections);
  const unfold = (index: number) =>
    setUnfolded(
      Array.from({ length: hunks.length + 1 }, (_, at) => (unfolded[at] ?? 0) + (at === index ? LINES_PER_UNFOLD : 0)),
    );
  const cells = (line: Line | undefined, ...sides: ("before" | "after")[]) => {
    const tone = line ? TONES[line.sign] : "void";
    return [
      ...sides.map((side) => <td class={`gutter ${tone}`} data-line={line?.[side]} />),
      <td class={`code ${tone}`}>{line && <Code line={line} spans={colours.get(line)} />}</td>,
    ];
  };
  return (
    <>
      {file.failure && <FailureNote failure={file.failure} retry={file.retry} />}
      <table class={isSplit ? "patch split" : "patch"}>
        <colgroup>
          {(isSplit ? ["gutter", "", "gutter", ""] : ["gutter", "gutter", ""]).map((name) => (
            <col class={name} />
          ))}
        </colgroup>
        {sections.map(({ fold, lines }) => (
          <tbody>
            {fold && <Fold fold={fold} isSplit={isSplit} onClick={() => unfold(fold.index)} />}
            {isSplit
              ? pairsOf(lines).map(([left, right]) => <tr>{[cells(left, "before"), cells(right, "after")]}</tr>)
              : lines.map((line) => <tr>{cells(line, "before", "after")}</tr>)}
          </tbody>
        ))}
      </table>
    </>
  );
}

function Fold({ fold, isSplit, onClick }: { fold: NonNullable<Section["fold"]>; isSplit: boolean; onClick(): void }) {
  return (
    <tr class="fold">
      <td colSpan={isSplit ? 4 : 3}>
        <button type="button" onClick={onClick} title="Show more lines">
          <span class="handle">
            <Icon name="expand" />
          </span>
          <span>{fold.lines === undefined ? "Rest of the file" : count(fold.lines, "unchanged line")}</span>
          <span class="title">{visible(fold.heading)}</span>
        </button>
      </td>
    </tr>
  );
}

/** Cuts a line wherever its colour changes, or its changed words begin or end. */
function Code({ line, spans }: { line: Line; spans: readonly Span[] | undefined }) {
  const { text, ending, partner, sign } = line;
  const [start, end] = changedPart(line) ?? [0, 0];
  const pieces = (from: number, to: number) => {
    let at = 0;
    return (spans?.length ? spans : [[text.length, ""] as const]).map(([length, scope]) => {
      const piece = visible(text.slice(Math.max(at, from), Math.min(at + length, to)));
      at += length;
      return piece && scope ? <span class={scope}>{piece}</span> : piece || null;
    });
  };
  const showsEnding = partner
    ? partner.ending !== ending && (ending !== "LF" || partner.ending !== "none")
    : sign !== " " && ending === "none";
  return (
    <>
      {pieces(0, start)}
      {end > start && <mark>{pieces(start, end)}</mark>}
      {pieces(end, text.length)}
      {showsEnding && <span class="ending">{ENDINGS[ending]}</span>}
    </>
  );
}
