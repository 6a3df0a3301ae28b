import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished } from "vitest";
import { openProject } from "../../src/index.js";
import { createFolder, createRepository } from "../../src/testkit.js";

export const CLI = fileURLToPath(new URL("../../dist/coppice.cjs", import.meta.url));
const FAULTS = fileURLToPath(new URL("faults.cjs", import.meta.url));
const AWKWARD_NAME = "my prøject";
const NOBODY = 65534;

/** For the tests' own git. Coppice itself runs with no identity at all. */
const AUTHOR = {
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.com",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.com",
  GIT_EDITOR: "true",
  GIT_ALLOW_PROTOCOL: "file",
};

/** Declares the same tests twice: with the watcher on, and with it off. */
export function withAndWithoutWatcher(title, body) {
  describe.each([true, false])(`${title} (watcher: %s)`, (watch) => body({ watch }));
}

/** A folder that is deleted when the test ends. Its awkward name is part of every test. */
export function scratchFolder() {
  return disposedAfterTest(createFolder(AWKWARD_NAME));
}

/** A repository with `files` in its first commit, opened as a project. */
export async function sandbox(options = {}, files = { "a.txt": "one\n", "src/b.txt": "two\n" }) {
  const repository = await createRepository({
    files,
    name: AWKWARD_NAME,
    init: options.init?.split(" "),
  });
  return disposedAfterTest(repository).open(options);
}

function disposedAfterTest({ path, dispose }) {
  onTestFinished(dispose);
  return new Folder(path);
}

export class Folder {
  constructor(path) {
    this.path = path;
  }

  at(path) {
    return join(this.path, path);
  }

  /** A folder beside this one. */
  beside(name) {
    return new Folder(join(dirname(this.path), name));
  }

  async open({ watch, lockTimeoutMs, background } = {}, name = "root") {
    this.options = { watch, lockTimeoutMs, background };
    const project = await openProject(this.path, this.options);
    onTestFinished(() => project.close());
    return Object.assign(this, { project, workspace: project.workspace(name) });
  }

  async newWorkspace(name = "fix", options = {}) {
    const workspace = await this.project.createWorkspace(name, options);
    return Object.assign(new Folder(workspace.path), { project: this.project, workspace });
  }

  /** Gives this repository an `origin`, and returns a second clone of it. */
  withRemote() {
    this.sh(
      'git init -q --bare -b main ../origin.git && git remote add origin "$PWD/../origin.git" && git push -qu origin main',
    );
    this.sh("git clone -q ../origin.git ../colleague");
    return this.beside("colleague");
  }

  sh(script, input) {
    const env = { ...process.env, ...AUTHOR };
    return execFileSync("sh", ["-ec", script], {
      cwd: this.path,
      env,
      input,
      encoding: "utf8",
      stdio: "pipe",
      maxBuffer: 2 ** 28,
    }).trimEnd();
  }

  commit(message = "work") {
    return this.sh(`git add -A && git commit -qm '${message}' && git rev-parse HEAD`);
  }

  write(files) {
    for (const [path, content] of Object.entries(files)) {
      fs.mkdirSync(dirname(this.at(path)), { recursive: true });
      fs.writeFileSync(this.at(path), content);
    }
  }

  read(path) {
    return fs.readFileSync(this.at(path), "utf8");
  }

  exists(path) {
    return fs.lstatSync(this.at(path), { throwIfNoEntry: false }) !== undefined;
  }

  async checkpoint() {
    return (await this.workspace.checkpoint()).id;
  }

  /** Runs a shell script as one turn, and gives the turn's id. */
  async turn(script) {
    return (await this.workspace.turn({}, () => this.sh(script))).id;
  }

  /** Every path outside a `.git`, with its kind, mode and content, read without Coppice's help. */
  files() {
    const found = {};
    const visit = (folder, prefix) => {
      for (const name of fs.readdirSync(folder, "latin1").filter((name) => name !== ".git")) {
        const path = Buffer.concat([folder, Buffer.from(`/${name}`, "latin1")]);
        const stats = fs.lstatSync(path);
        const content = stats.isFile()
          ? digest(fs.readFileSync(path))
          : stats.isSymbolicLink()
            ? fs.readlinkSync(path, "latin1")
            : "";
        found[prefix + name] = `${stats.mode.toString(8)} ${content}`;
        if (stats.isDirectory()) visit(path, `${prefix}${name}/`);
      }
    };
    visit(Buffer.from(this.path), "");
    return found;
  }

  /** All that a restore promises to give back. */
  state() {
    const git = this.sh(`
      git ls-files --stage -v --debug
      git symbolic-ref -q HEAD || true
      printf '%s\\n' HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD | git cat-file --batch-check='%(objectname)'`);
    // Of what --debug adds, only the flag for intent-to-add matters.
    const withoutStamps = git.replace(/(^ {2}.*\n)+/gm, (stamps) =>
      /flags: [26]000/.test(stamps) ? "intended\n" : "",
    );
    return { files: this.files(), git: withoutStamps };
  }

  /** Every file in `.git` but the store's, with its content and modification time. */
  gitFolder() {
    const paths = this.sh("find .git -path .git/coppice -prune -o -type f -print | sort").split("\n");
    return paths.map(
      (path) => `${path} ${fs.statSync(this.at(path)).mtimeMs} ${digest(fs.readFileSync(this.at(path)))}`,
    );
  }

  /** Checkpoints, damages, restores and undoes, and expects each state to come back exactly. */
  async expectRoundTrip(damage, options = {}) {
    const id = await this.checkpoint();
    const before = this.state();
    await (typeof damage === "string" ? this.sh(damage) : damage());
    const damaged = this.state();
    expect(damaged).not.toEqual(before);
    await this.checkpoint();

    const result = await this.workspace.restore(id, options);
    expect(result.kind).toBe("restored");
    expect(this.state()).toEqual(before);
    await this.workspace.undo();
    expect(this.state()).toEqual(damaged);
    await this.workspace.undo();
    expect(this.state()).toEqual(before);
    await this.expectSound();
    return result;
  }

  async expectSound() {
    await this.project.close();
    this.sh(`git fsck --no-dangling --connectivity-only
      git --git-dir="$(git rev-parse --git-common-dir)/coppice" fsck --connectivity-only --no-dangling`);
    await this.open(this.options, this.workspace.name);
  }

  /** Root may read and write anything, so tests of permissions run as another user. */
  async asOrdinaryUser(body) {
    if (process.geteuid() !== 0) return body();
    // What loads lazily must load while this checkout can still be read.
    await this.checkpoint();
    this.sh(`chown -R ${NOBODY} ..`);
    process.seteuid(NOBODY);
    try {
      return await body();
    } finally {
      await this.project.close();
      process.seteuid(0);
      this.sh("chown -R 0 ..");
    }
  }

  /** Runs the command line. `fault` is for faults.cjs. */
  cli(args, { env = {}, cwd = ".", fault, input } = {}) {
    const preload = fault ? ["--require", FAULTS] : [];
    const options = {
      cwd: this.at(cwd),
      env: { ...process.env, FAULT: JSON.stringify(fault), ...env },
      input,
      maxBuffer: 2 ** 28,
    };
    const { status, signal, stdout, stderr } = spawnSync(
      process.execPath,
      [...preload, CLI, ...wordsOf(args)],
      options,
    );
    return { exitCode: status, signal, bytes: stdout, stdout: stdout.toString(), stderr: stderr.toString() };
  }

  json(args, options) {
    const { exitCode, stdout } = this.cli(["--json", ...wordsOf(args)], options);
    return { ...JSON.parse(stdout), exit: exitCode };
  }

  /** What a person would see, with all that varies between runs replaced. */
  screen(args, options) {
    const { stdout, stderr, exitCode } = this.cli(args, options);
    return `${stdout}${stderr}exit ${exitCode}`
      .replaceAll(dirname(this.path), "…")
      .replace(/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g, "TIME")
      .replace(/\b[0-9a-f]{10}\b/g, "COMMIT")
      .replace(/\b[23]\d{3}[09]\b/g, "PORT")
      .replace(/^(Store +).*? of/m, "$1SIZE of");
  }

  /** Starts the command line, and resolves `ready` at its first output. */
  start(args, options = {}) {
    const child = spawn(process.execPath, [CLI, ...wordsOf(args)], { cwd: this.path, ...options });
    let stdout = "";
    child.stdout.on("data", (chunk) => {
      stdout += chunk;
    });
    const ready = new Promise((resolve) => child.stdout.once("data", resolve));
    const ended = new Promise((resolve) => child.once("close", (exitCode) => resolve({ exitCode, stdout })));
    return { child, ready, ended };
  }
}

function wordsOf(args) {
  return typeof args === "string" ? args.split(" ") : args;
}

function digest(content) {
  return createHash("sha1").update(content).digest("hex");
}

export function paths(items) {
  return items.map(({ path }) => path);
}
