import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const TOP = fileURLToPath(new URL("..", import.meta.url));
const BUNDLED = ["preact", "highlight.js"];

/** Builds what `coppice ui` sends to the browser, into dist/page. */
export async function bundlePage() {
  await build({
    absWorkingDir: TOP,
    entryPoints: {
      page: "src/ui/browser/main.tsx",
      highlighter: "src/ui/browser/diff/highlighter.ts",
      icon: "src/ui/browser/icon.svg",
    },
    outdir: "dist/page",
    bundle: true,
    minify: true,
    format: "esm",
    target: ["chrome123", "firefox120", "safari17.5"],
    loader: { ".svg": "copy" },
    logLevel: "warning",
  });
  writeFileSync(join(TOP, "dist/page/LICENSES.txt"), BUNDLED.map(licenseOf).join("\n"));
}

function licenseOf(name) {
  const folder = dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));
  return `${name}\n\n${readFileSync(join(folder, "LICENSE"), "utf8")}`;
}
