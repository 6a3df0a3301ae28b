import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { git, run } from "./shell.js";

export const HOME = process.env.BENCH_DIR ?? join(tmpdir(), "coppice-bench");
const PACKAGE = "linux-source-6.1";

/** The parts of the Linux tree that make up each corpus. */
export const CORPORA = {
  small: ["crypto", "init", ".gitignore"],
  medium: ["tools", "security", ".gitignore"],
  large: [""],
};

/** A repository with the corpus in one packed commit, as it was before any earlier run. */
export async function prepare(name) {
  const path = join(HOME, name);
  if (!existsSync(join(path, ".git", "refs", "bench", "base"))) await build(name, path);
  await git(path, "reset -q --hard refs/bench/base");
  await run(path, "sh", [
    "-ec",
    `git for-each-ref --format='delete %(refname)' refs/baseline refs/coppice refs/jj | git update-ref --stdin
    rm -rf .git/coppice .git/bench-* .git/logs .git/ORIG_HEAD .jj "$PWD.workspaces"; git worktree prune; git prune; sync`,
  ]);
  const files = (await git(path, "ls-files -s"))
    .split("\n")
    .filter((line) => line.startsWith("100"))
    .map((line) => line.split("\t")[1]);
  const editorOf = (folder) =>
    editor(
      folder,
      files.filter((file) => !file.endsWith(".gitignore")),
    );
  return { name, path, size: files.length, edit: editorOf(path), editorOf };
}

async function build(name, path) {
  console.error(`Preparing the ${name} corpus in ${path}…`);
  rmSync(path, { recursive: true, force: true });
  mkdirSync(path, { recursive: true });
  await run(path, "tar", [
    "-xf",
    await findSource(),
    "--no-same-owner",
    "--strip-components=1",
    ...CORPORA[name].map((part) => join(PACKAGE, part)),
  ]);
  // Debian ends the file with a block that ignores everything.
  const rules = join(path, ".gitignore");
  writeFileSync(rules, readFileSync(rules, "utf8").split("# Debian packaging")[0]);
  const commands = [
    "init -q -b main",
    "-c core.compression=1 add -A",
    "commit -qm corpus",
    "repack -adq --window=0",
    "update-ref refs/bench/base HEAD",
  ];
  for (const command of commands) await git(path, command);
}

async function findSource() {
  const tarball = `usr/src/${PACKAGE}.tar.xz`;
  const found = [process.env.BENCH_SOURCE, join("/", tarball), join(HOME, tarball)].find(
    (path) => path && existsSync(path),
  );
  if (found) return found;
  await run(HOME, "apt-get", ["download", PACKAGE]).catch((cause) => {
    throw new Error(`Set BENCH_SOURCE to ${PACKAGE}.tar.xz, from the Debian package of that name.`, { cause });
  });
  await run(HOME, "dpkg-deb", ["-x", readdirSync(HOME).find((name) => name.endsWith(".deb")), "."]);
  return join(HOME, tarball);
}

/** A usual turn: a line is added to each of five files, drawn from the whole tree with a fixed seed. */
function editor(path, files) {
  let seed = Number(process.env.BENCH_SEED ?? 1);
  return () => {
    for (let count = 0; count < 5; count++) {
      seed = (seed * 48271) % 2147483647;
      appendFileSync(join(path, files[seed % files.length]), `/* edit ${seed} */\n`);
    }
  };
}
