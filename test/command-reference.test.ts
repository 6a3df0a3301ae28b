import { expect, test } from "vitest";
import { scratchFolder } from "./support/sandbox.js";

test("docs/commands.md is what --help prints", async () => {
  const folder = scratchFolder();
  const overview = folder.cli("--help").stdout;
  const names = [...overview.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name).filter((name) => name !== "help");
  const sections = [...new Set(names)].map(
    (name) => `## ${name}\n\n\`\`\`\n${folder.cli([name, "--help"]).stdout.split("\nGlobal Options:")[0]}\`\`\`\n`,
  );
  const intro =
    "This page is generated from `--help`; `npm test -- -u` rewrites it. [Results](results.md) describes what `--json` prints.";
  await expect([`# Commands\n\n${intro}\n\n\`\`\`\n${overview}\`\`\`\n`, ...sections].join("\n")).toMatchFileSnapshot(
    "../docs/commands.md",
  );
});
