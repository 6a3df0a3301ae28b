import { useEffect, useState } from "preact/hooks";
import { address } from "../api.js";
import type { Line, Section } from "./sections.js";

/** So many characters, and their class. */
export type Span = readonly [length: number, scope: string];

export interface Job {
  readonly path: string;
  readonly blocks: readonly (readonly string[])[];
}

const GIVE_UP_MS = 10_000;

let worker: Worker | undefined;
let queue: Promise<unknown> = Promise.resolve();

/** The colours of each line, once they are known. Each side of a section is read as one piece of code. */
export function useColours(path: string, sections: readonly Section[]): ReadonlyMap<Line, readonly Span[]> {
  const [colours, setColours] = useState(new Map<Line, readonly Span[]>());
  useEffect(() => {
    let isWanted = true;
    const sides = sections.flatMap(({ lines }) =>
      ["+", "-"].map((other) => lines.filter(({ sign }) => sign !== other)),
    );
    queue = queue.then(async () => {
      if (!isWanted) return;
      const answer = await ask({ path, blocks: sides.map((lines) => lines.map(({ text }) => text)) });
      if (isWanted)
        setColours(new Map(sides.flatMap((lines, side) => lines.map((line, at) => [line, answer[side]?.[at] ?? []]))));
    });
    return () => {
      isWanted = false;
    };
  }, [path, sections]);
  return colours;
}

/** A file that takes too long, or breaks the worker, stays plain. */
function ask(job: Job): Promise<Span[][][]> {
  worker ??= new Worker(address("highlighter.js"), { type: "module" });
  const asked = worker;
  return new Promise((resolve) => {
    const giveUp = () => {
      clearTimeout(timer);
      asked.terminate();
      worker = undefined;
      resolve([]);
    };
    const timer = setTimeout(giveUp, GIVE_UP_MS);
    asked.onerror = giveUp;
    asked.onmessage = ({ data }) => {
      clearTimeout(timer);
      resolve(data);
    };
    asked.postMessage(job);
  });
}
