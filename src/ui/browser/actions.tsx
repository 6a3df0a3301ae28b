import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import type { ActionResult } from "../actions.js";
import type { Action, Failure } from "../protocol.js";
import { address, request } from "./api.js";
import { count } from "./format.js";
import { Icon } from "./icons.js";
import type { Live } from "./live.js";
import { Dialog, FailureNote, Loading, Note } from "./parts.js";
import { needsReading, Preview } from "./preview.js";
import { go } from "./route.js";

type Wish = Omit<Action, "dryRun">;

interface Outcome {
  readonly wish: Wish;
  readonly result?: ActionResult;
  readonly failure?: Failure;
}

const TOAST_MS = 10_000;
const TYPING_MS = 150;

const WORDS: Record<Action["kind"], (wish: Wish) => [title: string, explanation: string, verb: string, done: string]> =
  {
    restore: ({ workspace, id }) => [
      `Restore ${workspace} to #${id}`,
      "The present is saved first, so you can undo this.",
      "Restore",
      `Restored #${id}`,
    ],
    revert: ({ id }) => [
      `Revert turn #${id}`,
      "This turn's edits are taken back, and later ones stay. You can undo it.",
      "Revert",
      `Reverted turn #${id}`,
    ],
    undo: ({ workspace }) => [
      `Undo the last change to ${workspace}`,
      "The present is saved first, so you can undo this too.",
      "Undo",
      "Undone",
    ],
    fork: ({ workspace, id, name }) => [
      `Fork from #${id}`,
      `A new workspace starts as ${workspace} was then, uncommitted work included.`,
      "Fork",
      `Created ${name}`,
    ],
    recover: ({ workspace }) => [
      `Recover ${workspace}`,
      "Its folder comes back as it was when it was removed.",
      "Recover",
      `Recovered ${workspace}`,
    ],
  };

const Actions = createContext((_: Wish) => {});

/** Gives a function that previews an action, and carries it out once that is confirmed. */
export function useActions(): (wish: Wish) => void {
  return useContext(Actions);
}

export function ActionsProvider({ pulses, children }: { pulses: Live["pulses"]; children: ComponentChildren }) {
  const [wish, setWish] = useState<Wish>();
  const [done, setDone] = useState<Outcome>();
  useEffect(() => {
    const timer = setTimeout(() => setDone(undefined), TOAST_MS);
    return () => clearTimeout(timer);
  }, [done]);
  const finish = (outcome: Outcome) => {
    const { kind, name, workspace } = outcome.wish;
    setWish(undefined);
    setDone(outcome);
    if (kind === "fork" || kind === "recover") go({ workspace: name ?? workspace });
  };
  return (
    <Actions.Provider value={setWish}>
      {children}
      {wish && <ActionDialog first={wish} pulses={pulses} onClose={() => setWish(undefined)} onDone={finish} />}
      <div role="status">
        {done?.result && (
          <div class="toast">
            <Icon name="passed" tone="good" />
            {WORDS[done.wish.kind](done.wish)[3]}
            {"indexChanged" in done.result && (
              <>
                : {count(done.result.files.length, "file")} changed.
                <button
                  type="button"
                  class="link"
                  onClick={() => setWish({ kind: "undo", workspace: done.wish.workspace })}
                >
                  Undo
                </button>
              </>
            )}
          </div>
        )}
      </div>
    </Actions.Provider>
  );
}

interface Props {
  readonly first: Wish;
  readonly pulses: Live["pulses"];
  onClose(): void;
  onDone(outcome: Outcome): void;
}

function ActionDialog({ first, pulses, onClose, onDone }: Props) {
  const [wish, setWish] = useState(
    first.kind === "fork" ? { ...first, name: `${first.workspace}-${first.id}` } : first,
  );
  const [outcome, setOutcome] = useState<Outcome>();
  const [isWorking, setWorking] = useState(false);
  useEffect(() => {
    let isWanted = true;
    const preview = () => send(wish, true).then((answer) => isWanted && setOutcome(answer));
    const timer = setTimeout(preview, outcome && wish.kind === "fork" ? TYPING_MS : 0);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [wish]);
  // Nothing can be confirmed but what has been previewed.
  const isReady = outcome?.wish === wish && outcome.result?.kind === "dry-run" && !isWorking;
  const confirm = async (event: Event) => {
    event.preventDefault();
    if (!isReady) return;
    setWorking(true);
    const answer = await send(wish, false);
    setWorking(false);
    if (answer.failure || needsReading(answer.result)) setOutcome(answer);
    else onDone(answer);
  };
  const [title, explanation, verb] = WORDS[wish.kind](wish);
  const isBusy = wish.kind !== "fork" && Boolean(pulses.get(wish.workspace)?.[1]);
  return (
    <Dialog title={title} onClose={onClose}>
      <form onSubmit={confirm}>
        <p class="muted">{explanation}</p>
        <Options wish={wish} isRefused={outcome?.failure?.code === "refused"} onChange={setWish} />
        {isBusy && <Note tone="warning">A turn is running here. Its files will change under it.</Note>}
        <div class="preview" aria-busy={outcome?.wish !== wish}>
          {outcome?.failure ? (
            <FailureNote failure={outcome.failure} />
          ) : outcome?.result ? (
            <Preview result={outcome.result} />
          ) : (
            <Loading />
          )}
        </div>
        <footer>
          <button type="button" class="button" onClick={onClose} autofocus={wish.kind !== "fork"}>
            {needsReading(outcome?.result) ? "Close" : "Cancel"}
          </button>
          <button type="submit" class="button primary" disabled={!isReady}>
            {isWorking ? "Working…" : verb}
          </button>
        </footer>
      </form>
    </Dialog>
  );
}

function Options({ wish, isRefused, onChange }: { wish: Wish; isRefused: boolean; onChange(wish: Wish): void }) {
  const choice = (name: "files" | "head", label: string) => (
    <label class="choice">
      <input
        type="checkbox"
        checked={wish[name] === true}
        onChange={({ currentTarget }) =>
          onChange({ ...wish, files: false, head: false, [name]: currentTarget.checked })
        }
      />
      {label} <code>--{name}</code>
    </label>
  );
  if (wish.kind === "fork") {
    return (
      <label class="field">
        <span class="muted">Name</span>
        <input
          value={wish.name}
          spellcheck={false}
          onInput={({ currentTarget }) => onChange({ ...wish, name: currentTarget.value.trim() })}
        />
      </label>
    );
  }
  const mayMoveHead = wish.kind === "restore" || wish.kind === "undo";
  return (
    <>
      {wish.kind === "restore" && choice("files", "Working files only; leave HEAD and the index")}
      {mayMoveHead && (isRefused || wish.head) && choice("head", "Move HEAD all the same")}
    </>
  );
}

function send(wish: Wish, dryRun: boolean): Promise<Outcome> {
  return request<ActionResult>(address("api/action"), {
    method: "POST",
    body: JSON.stringify({ ...wish, dryRun }),
  }).then(
    (result) => ({ wish, result }),
    (failure: Failure) => ({ wish, failure }),
  );
}
