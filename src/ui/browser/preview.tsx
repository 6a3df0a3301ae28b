import type { ChangeReport, HeadInfo, NamedPath } from "../../index.js";
import type { ActionResult } from "../actions.js";
import { count, visible } from "./format.js";
import { Icon, type IconName } from "./icons.js";
import { Note } from "./parts.js";

const MOST_LISTED = 200;
const ICONS = { created: "added", replaced: "modified", deleted: "deleted" } as const;

/** Whether all did not go as the preview said. */
export function needsReading(result: ActionResult | undefined): boolean {
  const setup = result && "setup" in result ? result.setup?.kind : undefined;
  return result?.kind === "conflict" || result?.kind === "partial" || setup === "failed" || setup === "untrusted";
}

/** What an action would do, or what it could not. */
export function Preview({ result }: { result: ActionResult }) {
  if (result.kind === "conflict") {
    return (
      <>
        <Note tone="danger">Later edits conflict with this turn, so it cannot be reverted as a whole.</Note>
        <Paths title="In conflict" items={result.conflicts} describe={() => ["warning", "conflict"]} />
      </>
    );
  }
  if ("indexChanged" in result) return <Report report={result} isPartial={result.kind === "partial"} />;
  const { setup } = result;
  if (setup?.kind === "failed" || setup?.kind === "untrusted") {
    return (
      <Note tone="warning">
        {visible(result.name)} is there, but its setup command, <code>{visible(setup.command)}</code>,{" "}
        {setup.kind === "failed" ? (
          <>
            exited with {setup.exitCode}. <pre>{setup.output}</pre>
          </>
        ) : (
          <>
            waits for <code>coppice trust</code>.
          </>
        )}
      </Note>
    );
  }
  return (
    <dl class="plan">
      <dt>Folder</dt>
      <dd>
        <code>{visible(result.path)}</code>
      </dd>
      <dt>Branch</dt>
      <dd>{result.branch ? <code class="ref">{visible(result.branch)}</code> : "None; HEAD is detached"}</dd>
    </dl>
  );
}

function Report({ report, isPartial }: { report: ChangeReport; isPartial: boolean }) {
  const { files, left, blocked, head, stranded, indexChanged } = report;
  const place = ({ branch, commit }: HeadInfo) => (
    <code class="ref">{visible(`${branch ?? "detached"} ${commit?.slice(0, 7) ?? ""}`)}</code>
  );
  return (
    <>
      {isPartial && <Note tone="danger">This was done only in part.</Note>}
      <Paths title="Cannot be put back" items={blocked} describe={({ reason }) => ["warning", reason]} />
      <Paths
        title={isPartial ? "Changed" : "Will change"}
        items={files}
        describe={({ action }) => [ICONS[action], action]}
      />
      <Paths title="Left in place" items={left} describe={({ reason }) => ["lock", reason]} />
      {files.length === 0 && <p>No file differs.</p>}
      {indexChanged && <p>The index goes back too.</p>}
      {head && (
        <p>
          HEAD moves from {place(head.from)} to {place(head.to)}.
        </p>
      )}
      {stranded.map(({ ref, commits }) => (
        <p>
          {count(commits, "commit")} left behind, kept on <code>{visible(ref)}</code>.
        </p>
      ))}
    </>
  );
}

function Paths<T extends NamedPath>({
  title,
  items,
  describe,
}: {
  title: string;
  items: readonly T[];
  describe(item: T): [IconName, string];
}) {
  if (items.length === 0) return null;
  return (
    <section class="box">
      <header>
        {title} <span class="counter">{items.length}</span>
      </header>
      <ul class="paths">
        {items.slice(0, MOST_LISTED).map((item) => (
          <li>
            <Icon name={describe(item)[0]} />
            <code class="title">{visible(item.path)}</code>
            <span class="muted">{describe(item)[1]}</span>
          </li>
        ))}
        {items.length > MOST_LISTED && <li class="muted">and {items.length - MOST_LISTED} more</li>}
      </ul>
    </section>
  );
}
