import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { paths, scratchFolder } from "./support/sandbox.js";

// Never make a fixture again: each later version must open it as it is, or through a migration.
test("a store of format 1 opens, restores and recovers", async () => {
  const folder = scratchFolder();
  folder.sh(
    `tar -xpzf "${fileURLToPath(new URL("fixtures/store-format-1.tar.gz", import.meta.url))}" --no-same-owner -C ..`,
  );
  const repo = await folder.beside("project").open();
  const { checkpoints } = await repo.workspace.log();
  expect(checkpoints.map(({ id, label }) => `${id} ${label}`)).toEqual(["3 only in the log", "2 tidy", "1 everything"]);
  expect(String((await repo.workspace.show(3, "a.txt")).content)).toBe("logged\n");
  expect(paths((await repo.workspace.diff({ turn: 2 })).files)).toContain("a.txt");

  await repo.workspace.restore(1, { head: true });
  expect(
    repo.sh("git show HEAD:a.txt :a.txt; cat a.txt .env caf*; echo; readlink link; stat -c %a .env; ls -d empty"),
  ).toBe("committed\nstaged\ndisk\r\nsecret\nbytes\na.txt\n600\nempty");
  expect(repo.sh("git status --porcelain intended")).toBe(" A intended");

  await repo.project.recoverWorkspace("gone");
  expect(repo.beside("project.workspaces/gone").sh("git show HEAD:a.txt; cat a.txt out.log; git status -sb")).toBe(
    "work\nedit\nignored\n## gone\n M a.txt",
  );
  await repo.project.gc();
  expect((await repo.project.doctor()).kind).toBe("healthy");
});
