import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Failure } from "../protocol.js";

export type Query = Readonly<Record<string, string | number | undefined>> | object;

export interface Loaded<T> {
  readonly data?: T;
  readonly failure?: Failure;
  /** Undefined while an answer is awaited. */
  readonly tookMs?: number;
  retry(): void;
}

const POLL_MS = 3000;
const REST_PER_WORK = 10;
const TOKEN = new URLSearchParams(location.search).get("token") ?? "";

export const OFFLINE: Failure = {
  kind: "error",
  code: "unreachable",
  message: "Coppice is not answering this page.",
  hint: "Run `coppice ui` again, and open the address that it prints.",
};

export function encode(query: Query): URLSearchParams {
  return new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
}

export function address(path: string, query: Query = {}): string {
  return `/${path}?${encode({ ...query, token: TOKEN })}`;
}

/** Rejects with a `Failure`. */
export async function request<T>(url: string, init?: RequestInit): Promise<T> {
  const answer = await fetch(url, init)
    .then((response) => response.json())
    .catch(() => Promise.reject(OFFLINE));
  return answer?.kind === "error" ? Promise.reject(answer) : answer;
}

/** Loads nothing while `url` is undefined. On a retry, what is on the screen stays until the answer comes. */
export function useLoad<T>(url: string | undefined): Loaded<T> {
  const [state, setState] = useState<Omit<Loaded<T>, "retry"> & { url?: string; attempt?: number }>({});
  const [attempt, setAttempt] = useState(0);
  // Asked before the page is laid out, so that the server works meanwhile.
  useLayoutEffect(() => {
    if (url === undefined) return;
    const controller = new AbortController();
    const { signal } = controller;
    const began = performance.now();
    const settle = (outcome: { data: T } | { failure: Failure }) =>
      signal.aborted || setState({ url, attempt, tookMs: performance.now() - began, ...outcome });
    request<T>(url, { signal }).then(
      (data) => settle({ data }),
      (failure) => settle({ failure }),
    );
    return () => controller.abort();
  }, [url, attempt]);
  const retry = () => setAttempt((count) => count + 1);
  return state.url === url
    ? { ...state, tookMs: state.attempt === attempt ? state.tookMs : undefined, retry }
    : { retry };
}

/**
 * Loads again and again while the page is in view, and sooner when `version` changes. A slow answer
 * is asked for less often, so that an open page never keeps the machine busy.
 */
export function usePolled<T>(url: string, version?: unknown): Loaded<T> {
  const loaded = useLoad<T>(url);
  const asked = useRef(version);
  const { tookMs } = loaded;
  const isStale = asked.current !== version;
  const latest = useRef(version);
  latest.current = version;
  useEffect(() => {
    if (tookMs === undefined) return;
    let frame = 0;
    const again = () => {
      asked.current = latest.current;
      loaded.retry();
    };
    const rest = isStale ? tookMs : Math.max(POLL_MS, REST_PER_WORK * tookMs);
    // Animation frames stop while a tab is hidden.
    const timer = setTimeout(() => {
      frame = requestAnimationFrame(again);
    }, rest);
    return () => {
      clearTimeout(timer);
      cancelAnimationFrame(frame);
    };
  }, [tookMs, isStale]);
  return loaded;
}
