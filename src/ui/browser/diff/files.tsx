import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useKeys } from "../keys.js";
import { FileList, type ListProps } from "./list.js";
import { Tree } from "./tree.js";

const READER_MOVES = ["wheel", "pointerdown", "keydown"];

/** The tree and the list, which keep to the same file. */
export function Files({ range, files, isSplit, showsTree }: ListProps & { readonly showsTree: boolean }) {
  const [current, setCurrent] = useState(0);
  const box = useRef<HTMLDivElement>(null);
  /** The file that was jumped to. It is held in view while those above it load, until the reader moves. */
  const pinned = useRef<HTMLElement | undefined>(undefined);
  const cards = () => [...(box.current?.querySelectorAll<HTMLElement>(".card") ?? [])];
  const jump = (index: number) => {
    pinned.current = cards()[index];
    pinned.current?.scrollIntoView();
    pinned.current?.focus({ preventScroll: true });
    if (pinned.current) setCurrent(index);
  };
  useKeys({ n: () => jump(current + 1), p: () => jump(current - 1) });

  useLayoutEffect(() => {
    const [pane, all] = [box.current?.closest("main"), cards()];
    const listening = new AbortController();
    const { signal } = listening;
    const follow = () => {
      const edge = (pane?.querySelector(".toolbar")?.getBoundingClientRect().bottom ?? 0) + 1;
      if (!pinned.current) setCurrent(all.findIndex((card) => card.getBoundingClientRect().bottom > edge));
    };
    const release = () => {
      pinned.current = undefined;
    };
    pane?.addEventListener("scroll", follow, { signal });
    for (const move of READER_MOVES) addEventListener(move, release, { signal, capture: true, passive: true });
    const observer = new ResizeObserver(() => pinned.current?.scrollIntoView());
    observer.observe(box.current as Element);
    return () => {
      listening.abort();
      observer.disconnect();
    };
  }, [files]);

  const list = useMemo(() => <FileList range={range} files={files} isSplit={isSplit} />, [files, isSplit]);
  return (
    <div class="diff" ref={box}>
      {showsTree && <Tree files={files} current={current} onChoose={jump} />}
      {list}
    </div>
  );
}
