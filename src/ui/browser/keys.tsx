import { useLayoutEffect } from "preact/hooks";
import { Dialog } from "./parts.js";

const SHORTCUTS = {
  "j k": "Older or newer checkpoint; next or previous row",
  "n p": "Next or previous file",
  "] [": "Next or previous workspace",
  "/": "Filter the files",
  s: "Split or unified",
  b: "Show or hide the file tree",
  r: "Restore this checkpoint",
  v: "Revert this turn",
  f: "Fork from this checkpoint",
  u: "Undo the last restore or revert",
  "1 2 3": "Workspaces, test runs, removed",
  t: "Light or dark",
  "?": "This list",
};

/** Single keys, which rest while a field or a dialog has the keyboard. */
export function useKeys(handlers: Readonly<Record<string, (() => void) | undefined | false>>): void {
  useLayoutEffect(() => {
    const listen = (event: KeyboardEvent) => {
      const handler = handlers[event.key];
      const isTaken = document.querySelector("dialog[open], input:focus, select:focus") !== null;
      // AltGr, which many layouts need for brackets, is reported as Ctrl and Alt together.
      if (!handler || isTaken || event.metaKey || event.ctrlKey !== event.altKey) return;
      event.preventDefault();
      handler();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  });
}

/** Lets j and k walk the rows of a list. Enter then follows the row's link. */
export function useRowKeys(): void {
  const move = (step: number) => () => {
    const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
    const at = rows.indexOf(document.activeElement as HTMLElement);
    rows[at < 0 ? 0 : at + step]?.focus();
  };
  useKeys({ j: move(1), k: move(-1) });
}

export function KeyHelp({ onClose }: { onClose(): void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="shortcuts">
        {Object.entries(SHORTCUTS).map(([keys, meaning]) => (
          <div>
            <dt>{meaning}</dt>
            <dd>
              {keys.split(" ").map((key) => (
                <kbd>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
      <footer>
        <button type="button" class="button" onClick={onClose}>
          Close
        </button>
      </footer>
    </Dialog>
  );
}
