import type { TestCounts, TestRunSummary } from "../../index.js";
import { address, usePolled } from "./api.js";
import { count, duration, visible } from "./format.js";
import { Icon, type IconName } from "./icons.js";
import { useRowKeys } from "./keys.js";
import { Await, Blank, Pane, Time } from "./parts.js";
import { linkTo } from "./route.js";

export function iconOfRun({ kind }: TestRunSummary): IconName {
  return kind === "passed" || kind === "failed" ? kind : "stopped";
}

export function wordCounts({ passed, failed, skipped }: TestCounts): string {
  const counts = Object.entries({ failed, passed, skipped }).filter(([, number]) => number > 0);
  return counts.map(([word, number]) => `${number.toLocaleString("en")} ${word}`).join(", ") || "No test finished";
}

export function RunFacts({ run: { workspace, checkpoint, shard, command, counts } }: { run: TestRunSummary }) {
  return (
    <span>
      {count(counts.files, "file")} with <code>{visible(command)}</code> in{" "}
      <code class="ref">{checkpoint === undefined ? workspace : `${workspace}@${checkpoint}`}</code>
      {shard && `, shard ${shard.index} of ${shard.count}`}
    </span>
  );
}

export function Runs() {
  useRowKeys();
  const list = usePolled<{ runs: TestRunSummary[] }>(address("api/runs"));
  return (
    <Pane isList>
      <Await load={list}>
        {({ runs }) =>
          runs.length === 0 ? (
            <Blank icon="flask" title="No test runs yet">
              <p>Run your suite in isolated workers. Its shards, failures and screenshots then appear here.</p>
              <pre>coppice test</pre>
            </Blank>
          ) : (
            <section class="box">
              <header>
                <h1>{count(runs.length, "test run")}</h1>
              </header>
              {runs.map((run) => (
                <div class="row" key={run.id}>
                  <Icon name={iconOfRun(run)} label={run.kind} />
                  <div>
                    <a class="name" data-row href={linkTo({ view: "runs", run: run.id })}>
                      {wordCounts(run.counts)}
                    </a>
                    {iconOfRun(run) === "stopped" && <span class="tag caution">{run.kind}</span>}
                    <p class="meta">
                      <RunFacts run={run} />
                    </p>
                  </div>
                  <div class="figures">
                    <Time at={run.time} />
                    <span>{duration(run.seconds)}</span>
                  </div>
                </div>
              ))}
            </section>
          )
        }
      </Await>
    </Pane>
  );
}
