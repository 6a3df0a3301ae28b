import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ChangedFile } from "../../../index.js";
import type { Range } from "../../protocol.js";
import { useOverlaps } from "../overlaps.js";
import { FileCard, heightOf } from "./file.js";

export interface ListProps {
  readonly range: Range;
  readonly files: readonly ChangedFile[];
  readonly isSplit: boolean;
}

const AHEAD = "600px 0px";

/** Each file is an empty box of about its height until it nears the screen. Only then is it drawn and loaded. */
export function FileList({ range, files, isSplit }: ListProps) {
  const overlaps = useOverlaps();
  const list = useRef<HTMLDivElement>(null);
  const [drawn, setDrawn] = useState<ReadonlySet<number>>(new Set([0]));
  useLayoutEffect(() => {
    const cards = [...(list.current?.children ?? [])];
    const observer = new IntersectionObserver(
      (sightings) => {
        const near = sightings.filter(({ isIntersecting }) => isIntersecting).map(({ target }) => target);
        for (const card of near) observer.unobserve(card);
        if (near.length > 0) setDrawn((known) => new Set([...known, ...near.map((card) => cards.indexOf(card))]));
      },
      { root: list.current?.closest("main"), rootMargin: AHEAD },
    );
    for (const card of cards) observer.observe(card);
    return () => observer.disconnect();
  }, [files]);
  return (
    <div class="cards" ref={list}>
      {files.map((file, index) =>
        drawn.has(index) ? (
          <section class="card" tabIndex={-1}>
            <FileCard
              range={range}
              file={file}
              isSplit={isSplit}
              overlap={overlaps?.find(({ path }) => path === file.path)}
            />
          </section>
        ) : (
          <section class="card" tabIndex={-1} style={{ height: `${heightOf(file)}px` }} />
        ),
      )}
    </div>
  );
}
