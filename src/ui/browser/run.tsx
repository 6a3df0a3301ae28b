import type { EvidenceFile, TestFailure, TestProblem, TestRunResult, TestWorkerSummary } from "../../index.js";
import { address, useLoad } from "./api.js";
import { Attachments } from "./attachments.js";
import { count, duration, visible } from "./format.js";
import { Icon } from "./icons.js";
import { useRowKeys } from "./keys.js";
import { Await, Note, Pane, Time } from "./parts.js";
import { iconOfRun, RunFacts, wordCounts } from "./runs.js";

const MOST_OPEN = 10;
const MOST_PATHS = 20;

export function Run({ id }: { id: string }) {
  useRowKeys();
  const result = useLoad<TestRunResult>(address("api/run", { run: id }));
  const evidence = useLoad<{ files: EvidenceFile[] }>(address("api/evidence", { run: id }));
  return (
    <Pane isList>
      <Await load={result}>
        {(run) => (
          <>
            <header class="heading">
              <h1>{wordCounts(run.counts)}</h1>
              <p class="facts">
                <span class={`state ${run.kind}`}>
                  <Icon name={iconOfRun(run)} />
                  {run.kind.replace("-", " ")}
                </span>
                <span>
                  <RunFacts run={run} /> took {duration(run.seconds)} · <Time at={run.time} />
                </span>
              </p>
            </header>
            <Shards workers={run.workers} />
            {run.failures.map((failure, at) => (
              <FailedTest run={run.id} failure={failure} isOpen={at < MOST_OPEN} />
            ))}
            {run.problems.map((problem) => (
              <Problem problem={problem} />
            ))}
            <section class="box">
              <header>
                <h2>Evidence</h2>
                <code class="muted">coppice evidence export {run.id} --out evidence.zip</code>
              </header>
              <Await load={evidence}>
                {({ files }) => (
                  <Attachments
                    run={run.id}
                    paths={files.flatMap((file) => (file.private ? [] : file.path))}
                    left={run.left}
                  />
                )}
              </Await>
            </section>
          </>
        )}
      </Await>
    </Pane>
  );
}

/** One bar for each worker, as long as its time, and cut into its files. */
function Shards({ workers }: { workers: readonly TestWorkerSummary[] }) {
  const slowest = Math.max(...workers.map(({ seconds }) => seconds), 0.001);
  if (workers.length === 0) return null;
  return (
    <section class="box">
      <header>
        <h2>Shards</h2>
        <span class="counter">{workers.length}</span>
      </header>
      <div class="shards">
        {workers.map(({ name, seconds, files }) => (
          <div class="shard">
            <strong>{visible(name)}</strong>
            <div
              class="bar"
              role="img"
              aria-label={`${name}: ${count(files.length, "file")}`}
              style={{ width: `${(100 * seconds) / slowest}%` }}
            >
              {files.map(({ path, seconds, status }) => (
                <i
                  class={status}
                  title={`${visible(path)}: ${status}, ${duration(seconds)}`}
                  style={{ flexGrow: 1 + seconds * 1000 }}
                />
              ))}
            </div>
            <span class="muted">{count(files.length, "file")}</span>
            <span>{duration(seconds)}</span>
          </div>
        ))}
      </div>
    </section>
  );
}

function FailedTest({ run, failure, isOpen }: { run: string; failure: TestFailure; isOpen: boolean }) {
  const { file, name, message, details, worker, attachments } = failure;
  return (
    <details class="box failure" open={isOpen}>
      <summary data-row>
        <Icon name="failed" />
        <strong>{visible(name)}</strong>
        <code class="muted title">{visible(file)}</code>
        <span class="tag">{visible(worker)}</span>
      </summary>
      <Printed text={details.includes(message) ? details : `${message}\n\n${details}`} />
      <Attachments run={run} paths={attachments} />
    </details>
  );
}

function Problem({ problem: { message, paths = [], output } }: { problem: TestProblem }) {
  return (
    <Note tone="danger">
      <strong>{visible(message)}</strong>
      {paths.length > 0 && (
        <Printed text={paths.slice(0, MOST_PATHS).join("\n") + (paths.length > MOST_PATHS ? "\n…" : "")} />
      )}
      {output && <Printed text={output} />}
    </Note>
  );
}

function Printed({ text }: { text: string }) {
  const uncoloured = text.replace(/\p{Cc}\[[\d;]*m/gu, "");
  return <pre>{uncoloured.trim().split(/\r?\n/).map(visible).join("\n")}</pre>;
}
