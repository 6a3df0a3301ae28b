import { useEffect, useState } from "preact/hooks";
import type { Failure } from "../protocol.js";

export type Query = Readonly<Record<string, string | number | undefined>> | object;

export interface Loaded<T> {
  readonly data?: T;
  readonly failure?: Failure;
  retry(): void;
}

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";

export const OFFLINE: Failure = {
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

interface Refresh {
  /** A new value loads it again. What is on the screen stays meanwhile. */
  readonly version?: unknown;
  /** Loads it again and again, while the page is in view. */
  readonly polls?: boolean;
}

const POLL_MS = 3000;
/** A slow answer is asked for less often, so that an open page never keeps the machine busy. */
const REST_PER_WORK = 10;

/** Loads nothing while `url` is undefined. */
export function useLoad<T>(url: string | undefined, { version, polls }: Refresh = {}): Loaded<T> {
  const [state, setState] = useState<{ url?: string; data?: T; failure?: Failure }>({});
  const [attempt, setAttempt] = useState(0);
  const retry = () => setAttempt((count) => count + 1);
  useEffect(() => {
    if (url === undefined) return;
    const controller = new AbortController();
    const { signal } = controller;
    const began = performance.now();
    void request<T>(url, { signal })
      .then(
        (data) => ({ data }),
        (failure: Failure) => ({ failure }),
      )
      .then((outcome) => {
        if (signal.aborted) return;
        setState({ url, ...outcome });
        const rest = Math.max(POLL_MS, REST_PER_WORK * (performance.now() - began));
        // Animation frames stop while a tab is hidden.
        if (polls) setTimeout(() => requestAnimationFrame(() => signal.aborted || retry()), rest);
      });
    return () => controller.abort();
  }, [url, version, polls, attempt]);
  return state.url === url ? { ...state, retry } : { retry };
}
