import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Failure } from "../protocol.js";
import type { Loaded } from "./api.js";
import { ago, visible } from "./format.js";
import { Icon, type IconName } from "./icons.js";

const CLOCK_MS = 20_000;
const BLOCKS = 5;

/** The part that scrolls. It takes the focus, so that the arrow keys and the space bar move it. */
export function Pane({ isList, children }: { isList?: boolean; children: ComponentChildren }) {
  const pane = useRef<HTMLElement>(null);
  useLayoutEffect(() => pane.current?.focus(), []);
  return (
    <main ref={pane} class={isList ? "page" : undefined} tabIndex={-1}>
      {children}
    </main>
  );
}

export function Blank({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="blank">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** Coppice's messages put commands between backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split("`").map((part, at) => (at % 2 ? <code>{visible(part)}</code> : visible(part)))}</>;
}

export function Note({ tone, children }: { tone: "warning" | "danger"; children: ComponentChildren }) {
  return (
    <div class={`note ${tone}`} role={tone === "danger" ? "alert" : "note"}>
      <Icon name="warning" />
      <div>{children}</div>
    </div>
  );
}

export function FailureNote({ failure, retry }: { failure: Failure; retry?: () => void }) {
  return (
    <Note tone="danger">
      <strong>
        <Prose text={failure.message} />
      </strong>{" "}
      <Prose text={failure.hint} />{" "}
      {retry && (
        <button type="button" class="link" onClick={retry}>
          Try again
        </button>
      )}
    </Note>
  );
}

export function Loading() {
  return <div class="loading" role="status" aria-label="Loading" />;
}

/** Shows what has loaded, or why it has not. */
export function Await<T>({ load, children }: { load: Loaded<T>; children: (data: T) => ComponentChildren }) {
  if (load.failure) return <FailureNote failure={load.failure} retry={load.retry} />;
  return load.data === undefined ? <Loading /> : children(load.data);
}

/** `at` is in ISO 8601 form, or in seconds. */
export function Time({ at }: { at: string | number }) {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), CLOCK_MS);
    return () => clearInterval(timer);
  }, []);
  const time = new Date(typeof at === "number" ? at * 1000 : at);
  return (
    <time dateTime={time.toISOString()} title={time.toLocaleString()}>
      {ago(time)}
    </time>
  );
}

export function Lines({
  additions = 0,
  deletions = 0,
  bar,
}: {
  additions?: number;
  deletions?: number;
  bar?: boolean;
}) {
  const total = additions + deletions;
  if (total === 0) return null;
  const filled = Math.min(BLOCKS, total);
  const green = Math.round((filled * additions) / total);
  return (
    <span class="lines">
      {additions > 0 && <span class="good">+{additions.toLocaleString("en")}</span>}
      {deletions > 0 && <span class="bad">−{deletions.toLocaleString("en")}</span>}
      {bar && (
        <span class="blocks">
          {Array.from({ length: BLOCKS }, (_, at) => (
            <i class={at < green ? "good" : at < filled ? "bad" : ""} />
          ))}
        </span>
      )}
    </span>
  );
}

export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    dialog.current?.showModal();
    return () => void setTimeout(() => opener?.focus());
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}
