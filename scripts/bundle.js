import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { bundlePage } from "./bundle-page.js";
import { dropUnusedFiles, HeavyLibraries, lazyBuiltins } from "./bundle-plugins.js";

const shared = {
  absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

// CommonJS starts sooner, and what is behind import() is still evaluated only when it is needed.
const command = {
  ...shared,
  format: "cjs",
  outExtension: { ".js": ".cjs" },
  // Every command reads the whole file. Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "__filename" },
  alias: { "require-addon": "./scripts/require-addon.cjs", "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  external: ["koffi", "bullmq", "ioredis"],
};

const heavy = new HeavyLibraries({
  mcp: /^(@modelcontextprotocol\/|zod$)/,
  http: /^@?hono\b/,
  json: /^jsonc-parser$/,
  png: /^fast-png$/,
  xml: /^@rgrove\/parse-xml$/,
  zip: /^(yauzl|yazl)$/,
});

rmSync(new URL("../dist", import.meta.url), { recursive: true, force: true });

await Promise.all([
  bundlePage(),
  build({
    ...shared,
    entryPoints: ["src/index.ts", "src/testkit.ts"],
    format: "esm",
    splitting: true,
    packages: "external",
  }),
  build({
    ...command,
    entryPoints: { coppice: "src/cli/launch.ts" },
    plugins: [dropUnusedFiles, lazyBuiltins(/^node:(crypto|module|net|os|tty|vm)$/)],
  }),
  build({
    ...command,
    entryPoints: {
      cli: "src/cli/main.ts",
      background: "src/background.ts",
      "helper-thread": "src/files/helper-thread.ts",
    },
    plugins: [heavy.plugin, lazyBuiltins(/^node:(child_process|fs\/promises|net|os|tty|worker_threads)$/)],
  }).then(() => Promise.all(heavy.files().map((file) => build({ ...command, ...file, outdir: undefined })))),
]);
