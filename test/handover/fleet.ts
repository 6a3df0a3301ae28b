import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, renameSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { beforeAll, describe, expect } from "vitest";
import { Folder, scratchFolder } from "../support/sandbox.js";

export const FILES = {
  "a.txt": "one\ntwo\nthree\nfour\nfive\n",
  "src/b.txt": "b\n",
  "gone.txt": "gone\n",
  ".gitignore": "*.log\n",
};
export const REF = "refs/coppice/handover/auth";

/** Declares the same tests over file:// and over a real `git daemon`, with complete and with shallow clones. */
export function overEveryTransport(body) {
  const daemon = useDaemon();
  for (const protocol of ["file", "git"]) {
    for (const shallow of [false, true]) {
      const options = { shallow, daemon: protocol === "git" ? daemon : undefined };
      describe(`over ${protocol}://, ${shallow ? "shallow" : "complete"}`, () => body(options));
    }
  }
}

function useDaemon() {
  const daemon = { port: 0 };

  beforeAll(async () => {
    const probe = createServer().listen(0, "127.0.0.1");
    await once(probe, "listening");
    daemon.port = probe.address().port;
    await once(probe.close(), "close");
    const place = ["--listen=127.0.0.1", `--port=${daemon.port}`, `--base-path=${tmpdir()}`];
    const child = spawn("git", ["daemon", "--verbose", "--export-all", "--enable=receive-pack", ...place], {
      detached: true,
    });
    // Its first line says that it is ready.
    await once(child.stderr, "data");
    child.stderr.resume();
    return () => void process.kill(-child.pid);
  });
  return daemon;
}

const templates = new Map();

/** A repository whose main has three commits, and whose first commit also begins an old line, `old`; and its remote. */
function templateOf({ files = FILES, prepare = "", init = "" }) {
  const key = JSON.stringify([tmpdir(), files, prepare, init]);
  if (templates.has(key)) return templates.get(key);
  const seed = new Folder(join(mkdtempSync(join(tmpdir(), "fleet-")), "seed"));
  seed.write(files);
  seed.sh(`git init -q -b main --template= ${init}; ${prepare}
    git add -A; git commit -qm first
    git checkout -qb old; echo old > old.txt; git add old.txt; git commit -qm old; git checkout -q main
    for n in 2 3; do echo $n > main.txt; git add main.txt; git commit -qm $n; done
    git init -q --bare -b main --template= ${init} ../origin.git; git remote add origin ../origin.git; git push -q origin main`);
  return templates.set(key, seed).get(key);
}

/** A copy of the template's two repositories, and a way to make machines. */
export function fleet({ shallow = false, daemon = undefined, ...content } = {}) {
  const seed = scratchFolder();
  const origin = seed.beside("origin.git");
  const template = templateOf(content);
  cpSync(template.path, seed.path, { recursive: true });
  cpSync(template.beside("origin.git").path, origin.path, { recursive: true });
  const url = daemon ? `git://127.0.0.1:${daemon.port}/${relative(tmpdir(), origin.path)}` : `file://${origin.path}`;

  async function machine(name, settings = "") {
    const user = "-c user.name=User -c user.email=user@example.com";
    seed.sh(
      `GIT_ALLOW_PROTOCOL=file:git git clone -q ${shallow ? "--depth=1" : ""} ${user} ${settings} ${url} ../${name}`,
    );
    return new Machine(seed.beside(name).path).open();
  }

  return {
    seed,
    origin,
    url,
    machine,
    /** A laptop with the workspace `auth`, and a box without. */
    async pair() {
      const [laptop, box] = [await machine("laptop"), await machine("box")];
      return { laptop, box, here: await laptop.newWorkspace("auth") };
    },
    /** Moves main on, and gives its new tip. */
    advance(script = "echo more >> main.txt") {
      return seed.sh(`${script}; git add -A; git commit -qm advance; git push -q origin main; git rev-parse HEAD`);
    },
    async offline(work) {
      renameSync(origin.path, `${origin.path}~`);
      return work().finally(() => renameSync(`${origin.path}~`, origin.path));
    },
    tip: (ref) => origin.sh(`git rev-parse -q --verify ${ref} || true`),
    /** Whether any object on the remote, reachable or not, holds this text. */
    holds: (text) => origin.sh("git cat-file --batch-all-objects --batch").includes(text),
  };
}

class Machine extends Folder {
  /** Runs a script whose git may use the network. */
  online(script) {
    return this.sh(`export GIT_ALLOW_PROTOCOL=file:git; ${script}`);
  }

  folderOf(name = "auth") {
    const workspace = this.project.workspace(name);
    return Object.assign(new Folder(workspace.path), { project: this.project, workspace });
  }

  /** Receives `auth`, expects a transfer, and gives the workspace's folder. */
  async take(options = {}) {
    const result = await this.project.receive("auth", options);
    expect(result.kind, result.message).toBe("transferred");
    return Object.assign(this.folderOf(), { result });
  }
}

/** Expects a refusal, and that the workspace is just as it was. */
export async function expectRefusal(folder, attempt, code, text) {
  const before = folder.state();
  const error = await attempt().then(
    (result) => result,
    (thrown) => thrown,
  );
  expect({ code: error.code, said: `${error.message} ${error.hint}` }).toEqual({
    code,
    said: expect.stringMatching(text),
  });
  expect(folder.state()).toEqual(before);
}

export async function noticeKinds({ workspace }) {
  return (await workspace.takeNotices()).map(({ kind }) => kind);
}
