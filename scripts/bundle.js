import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const shared = {
  absWorkingDir: fileURLToPath(new URL("..", import.meta.url)),
  bundle: true,
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

rmSync(new URL("../dist", import.meta.url), { recursive: true, force: true });

await Promise.all([
  build({
    ...shared,
    entryPoints: ["src/index.ts"],
    outdir: "dist",
    format: "esm",
    splitting: true,
    packages: "external",
  }),
  // CommonJS starts sooner, and what is behind import() is still evaluated only when it is needed.
  build({
    ...shared,
    entryPoints: ["src/cli/main.ts"],
    outfile: "dist/coppice.cjs",
    format: "cjs",
    supported: { "dynamic-import": false },
    // Native addons find their binaries by their own place on disk.
    external: ["fs-native-extensions", "koffi"],
  }),
]);
