import type { Overlap, WorkspaceInfo, WorkspaceList } from "../../index.js";
import { useActions } from "./actions.js";
import { address, usePolled } from "./api.js";
import { count, visible } from "./format.js";
import { Icon } from "./icons.js";
import { useRowKeys } from "./keys.js";
import type { Live } from "./live.js";
import { OverlapNote } from "./overlaps.js";
import { Await, Blank, Lines, Pane, Prose, Time } from "./parts.js";
import { linkTo } from "./route.js";

export function Overview({ pulses }: Pick<Live, "pulses">) {
  useRowKeys();
  const list = usePolled<WorkspaceList>(address("api/workspaces"), pulses);
  return (
    <Pane isList>
      <Await load={list}>
        {({ workspaces, overlaps }) => (
          <>
            <section class="box">
              <header>
                <h1>{count(workspaces.length, "workspace")}</h1>
                <span class="muted">
                  {overlaps.length > 0 ? `${count(overlaps.length, "file")} changed in more than one` : "No overlaps"}
                </span>
              </header>
              {workspaces.map((workspace) => (
                <Row key={workspace.name} workspace={workspace} overlaps={overlaps} />
              ))}
            </section>
            {workspaces.length < 2 && workspaces.every(hasHead) && (
              <Blank icon="fork" title="Give each agent a workspace">
                <p>Each gets its own folder, branch and ports, and you see here where their edits overlap.</p>
                <pre>coppice new NAME</pre>
              </Blank>
            )}
          </>
        )}
      </Await>
    </Pane>
  );
}

/** A plain folder has none, and nor has a workspace that cannot be read. */
function hasHead({ branch, commit }: WorkspaceInfo): boolean {
  return (branch ?? commit) !== null;
}

function Row({ workspace, overlaps }: { workspace: WorkspaceInfo; overlaps: readonly Overlap[] }) {
  const { name, type, path, state, branch, landed, uncommitted, ahead, behind, port, runningTurns } = workspace;
  const act = useActions();
  const details = [ahead && `${ahead} ahead`, behind && `${behind} behind`, port && `port ${port}`].filter(Boolean);
  return (
    <div class="row">
      {runningTurns.length > 0 ? <i class="spinner" /> : <Icon name={type === "root" ? "folder" : "branch"} />}
      <div>
        <a class="name" data-row href={linkTo({ workspace: name })} title={visible(path)}>
          {visible(name)}
        </a>
        {branch !== null && branch !== name && <code class="ref">{visible(branch)}</code>}
        {landed && <span class="tag good">landed</span>}
        {state !== "idle" && runningTurns.length === 0 && (
          <span class={state === "in-use" ? "tag" : "tag bad"}>{state.replace("-", " ")}</span>
        )}
        <p class="meta">
          <Latest workspace={workspace} />
        </p>
        <OverlapNote workspace={name} overlaps={overlaps} />
      </div>
      {state === "missing" ? (
        <button type="button" class="button" onClick={() => act({ kind: "recover", workspace: name })}>
          Recover
        </button>
      ) : (
        <div class="figures">
          <span hidden={!hasHead(workspace)}>
            {uncommitted.files > 0 ? `${count(uncommitted.files, "file")} uncommitted` : "Nothing uncommitted"}
            <Lines additions={uncommitted.additions} deletions={uncommitted.deletions} bar />
          </span>
          <span>{details.join(" · ")}</span>
        </div>
      )}
    </div>
  );
}

function Latest({ workspace: { state, problem, runningTurns, lastTurn } }: { workspace: WorkspaceInfo }) {
  if (state === "missing") return "Its folder is gone.";
  if (problem) return <Prose text={problem} />;
  const [running] = runningTurns;
  const turn = running
    ? { ...running, time: running.startedAt }
    : lastTurn && { ...lastTurn, agent: lastTurn.turn?.agent };
  if (turn === undefined) return "No turns yet";
  return (
    <>
      {turn.agent && <span class="tag">{visible(turn.agent)}</span>} {visible(turn.label ?? "A turn")} ·{" "}
      {running && "began "}
      <Time at={turn.time} />
    </>
  );
}
