import { useEffect, useState } from "preact/hooks";
import { encode } from "./api.js";

/** What is on the screen. It lives in the address, so Back, reloading and bookmarks work. */
export interface Route {
  readonly view?: "runs" | "removed";
  readonly run?: string;
  readonly workspace?: string;
  readonly turn?: number;
  readonly from?: number;
  readonly to?: number;
  /** A checkpoint with none before it, and so no diff. */
  readonly first?: number;
}

export function linkTo(route: Route): string {
  return `#${encode(route)}`;
}

export function go(route: Route, { replace = false } = {}): void {
  location[replace ? "replace" : "assign"](linkTo(route));
}

export function useRoute(): Route {
  const [route, setRoute] = useState(readRoute);
  useEffect(() => {
    const update = () => setRoute(readRoute());
    addEventListener("hashchange", update);
    update();
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}

function readRoute(): Route {
  const given = new URLSearchParams(location.hash.slice(1));
  const text = (name: string) => given.get(name) ?? undefined;
  const [turn, from, to, first] = ["turn", "from", "to", "first"].map((name) => Number(text(name)) || undefined);
  return { view: text("view") as Route["view"], run: text("run"), workspace: text("workspace"), turn, from, to, first };
}
