import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const shared = {
  absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
  outdir: "dist",
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

rmSync(new URL("../dist", import.meta.url), { recursive: true, force: true });

await Promise.all([
  build({ ...shared, entryPoints: ["src/index.ts"], format: "esm", splitting: true, packages: "external" }),
  // CommonJS starts sooner, and what is behind import() is still evaluated only when it is needed.
  build({
    ...shared,
    entryPoints: {
      coppice: "src/cli/launch.cts",
      cli: "src/cli/main.ts",
      background: "src/background.ts",
      "helper-thread": "src/files/helper-thread.ts",
    },
    format: "cjs",
    outExtension: { ".js": ".cjs" },
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "__filename" },
    alias: { "require-addon": "./scripts/require-addon.cjs" },
    external: ["koffi", "bullmq", "ioredis"],
  }),
]);
