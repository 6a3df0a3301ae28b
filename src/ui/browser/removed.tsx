import type { RemovedWorkspace } from "../../index.js";
import { useActions } from "./actions.js";
import { address, usePolled } from "./api.js";
import { count, visible } from "./format.js";
import { Icon } from "./icons.js";
import { useRowKeys } from "./keys.js";
import type { Live } from "./live.js";
import { Await, Blank, Pane, Time } from "./parts.js";

export function Removed({ pulses }: Pick<Live, "pulses">) {
  useRowKeys();
  const act = useActions();
  const list = usePolled<RemovedWorkspace[]>(address("api/removed"), pulses);
  return (
    <Pane isList>
      <Await load={list}>
        {(removed) =>
          removed.length === 0 ? (
            <Blank icon="archive" title="Nothing has been removed">
              <p>
                <code>coppice remove</code> saves a workspace before it deletes it. You can then bring it back from
                here.
              </p>
            </Blank>
          ) : (
            <section class="box">
              <header>
                <h1>{count(removed.length, "removed workspace")}</h1>
              </header>
              {removed.map(({ name, branch, commit, checkpoint, removedAt }) => (
                <div class="row" key={`${name}@${checkpoint}`}>
                  <Icon name="archive" />
                  <div>
                    <span class="name">{visible(name)}</span>
                    {branch !== null && branch !== name && <code class="ref">{visible(branch)}</code>}
                    <p class="meta">
                      Removed <Time at={removedAt} /> · saved as #{checkpoint}
                      {commit && ` · at ${commit.slice(0, 7)}`}
                    </p>
                  </div>
                  <button
                    type="button"
                    class="button"
                    data-row
                    onClick={() => act({ kind: "recover", workspace: name, id: checkpoint })}
                  >
                    <Icon name="restore" /> Recover
                  </button>
                </div>
              ))}
            </section>
          )
        }
      </Await>
    </Pane>
  );
}
