import { openProject } from "../dist/index.js";
import { median, ms, race, time } from "./race.js";
import { CLI, git, run } from "./shell.js";

/**
 * Each operation as a call and as a command. `before` runs untimed, through the same interface, and
 * gives what the operation needs. `git` is the nearest command of git's, where there is one.
 */
function operationsOn({ edit }, file) {
  const checkpoint = { call: (root) => root.checkpoint(), words: () => ["checkpoint"] };
  const restore = { call: (root, id) => root.restore(id), words: (id) => ["restore", id] };
  const editsAfterCheckpoint = async (perform) => {
    const { id } = await perform(checkpoint);
    edit();
    return id;
  };
  const turn = {
    call: (root) => root.turn({}, () => run(root.path, "sh", ["-c", `echo >> ${file}`])),
    words: () => ["run", "--", "sh", "-c", `echo >> ${file}`],
  };
  return {
    checkpoint: { ...checkpoint, before: edit },
    run: { ...turn, before: edit },
    status: { call: (root) => root.status(), words: () => ["status"], before: editsAfterCheckpoint, git: "status" },
    diff: { call: (root) => root.diff(), words: () => ["diff"], before: editsAfterCheckpoint, git: "diff" },
    log: { call: (root) => root.log({ limit: 20 }), words: () => ["log", "-n", "20"], git: "log -20" },
    show: { call: (root) => root.show(1, file), words: () => ["show", `1:${file}`], git: `show HEAD:${file}` },
    restore: { ...restore, before: editsAfterCheckpoint },
    undo: {
      call: (root) => root.undo(),
      words: () => ["undo"],
      before: async (perform) => perform(restore, await editsAfterCheckpoint(perform)),
    },
    revert: {
      call: (root, id) => root.revert(id),
      words: (id) => ["revert", id],
      before: (perform) => perform(turn).then((done) => done.turn ?? done.id),
    },
    list: {
      call: (_, __, project) => project.listWorkspaces(),
      words: () => ["list"],
      before: (perform) => perform(checkpoint, edit()),
    },
    path: { call: (_, __, project) => project.workspaces(), words: () => ["path", "root"] },
    doctor: { call: (_, __, project) => project.doctor(), words: () => ["doctor"], rounds: 3 },
    gc: { call: (_, __, project) => project.gc(), words: () => ["gc"], rounds: 3 },
  };
}

async function timeEach(path, operations, rounds, perform, floor = () => {}) {
  const times = {};
  for (const [name, operation] of Object.entries(operations)) {
    await git(path, "reset -q --hard");
    await perform(operations.checkpoint);
    let given;
    const before = async (contestant) => {
      if (contestant === "coppice") given = await operation.before?.(perform);
    };
    const contestants = { coppice: () => perform(operation, given), floor };
    const taken = await race(contestants, { rounds: operation.rounds ?? rounds, warmUp: 1, before, each: true });
    times[name] = taken.coppice - taken.floor;
  }
  return times;
}

async function throughLibrary(path, operations, rounds) {
  const project = await openProject(path);
  const root = project.workspace("root");
  return timeEach(path, operations, rounds, ({ call }, given) => call(root, given, project)).finally(() =>
    project.close(),
  );
}

/** In milliseconds above an empty Node process. */
async function asCommands(path, operations, rounds, COPPICE_DAEMON) {
  const node = (...args) => run(path, process.execPath, args, { COPPICE_DAEMON });
  const perform = async ({ words }, given) => JSON.parse(await node(CLI, "--json", ...words(String(given))));
  return timeEach(path, operations, rounds, perform, () => node("-e", "")).finally(() => node(CLI, "daemon", "stop"));
}

async function timeGit(path, line, rounds) {
  const times = [];
  for (let round = 0; round < rounds; round++) times.push(await time(() => git(path, line)));
  return median(times);
}

export const scenarios = {
  async operations(corpus) {
    const { path } = corpus;
    const rounds = Math.ceil(corpus.rounds / 3);
    const operations = operationsOn(corpus, (await git(path, "ls-files *.c")).split("\n")[0]);
    const columns = [
      await throughLibrary(path, operations, rounds),
      await asCommands(path, operations, rounds, "1"),
      await asCommands(path, operations, rounds, "0"),
    ];
    await git(path, "reset -q --hard");
    corpus.edit();
    const rows = [];
    for (const [name, operation] of Object.entries(operations)) {
      const cells = columns.map((times) => ms(times[name]).replace(" ms", "")).join(" / ");
      const nearest = operation.git && ` (git ${ms(await timeGit(path, operation.git, rounds)).replace(" ms", "")})`;
      rows.push([`\`${name}\`, in ms: library / with the daemon / without`, cells + (nearest ?? "")]);
    }
    return rows;
  },
};
