import { fileURLToPath } from "node:url";

/** Lets a bundle take a few functions from the library's index without all the rest. */
export const dropUnusedFiles = {
  name: "drop-unused-files",
  setup(build) {
    build.onResolve({ filter: /^\./ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData) return undefined;
      return { ...(await build.resolve(path, { kind, resolveDir, pluginData: true })), sideEffects: false };
    });
  },
};

/** Loads the built-in modules that match `filter` when they are first used. `node:crypto` alone takes 4 ms. */
export function lazyBuiltins(filter) {
  return {
    name: "lazy-builtins",
    setup(build) {
      build.onResolve({ filter }, ({ path, namespace }) =>
        namespace === "lazy" ? { external: true } : { path, namespace: "lazy" },
      );
      // An import copies a module's own properties, and keeps its prototype.
      build.onLoad({ filter, namespace: "lazy" }, ({ path }) => ({
        contents: `let loaded;
          const get = (_, name) => name === "__esModule" ? undefined : (loaded ??= require("${path}"))[name];
          module.exports = Object.create(new Proxy({}, { get }));`,
      }));
    },
  };
}

/** Moves groups of libraries into files of their own, which only a command that uses them reads. */
export class HeavyLibraries {
  #imported = new Map();

  /** `groups` maps a file's name to a pattern for the imports that go into it. */
  constructor(groups) {
    const groupOf = (path) => Object.keys(groups).find((name) => groups[name].test(path));
    this.plugin = {
      name: "heavy-libraries",
      setup: (build) => {
        build.onResolve({ filter: /^\.\/vendor\//, namespace: "required" }, () => ({ external: true }));
        build.onResolve({ filter: /./, namespace: "imported" }, ({ path }) => ({ path, namespace: "required" }));
        build.onResolve({ filter: /^[^.]/ }, ({ path }) => groupOf(path) && { path, namespace: "imported" });
        // Without this module between, a default import would get all of a library's exports.
        build.onLoad({ filter: /./, namespace: "imported" }, ({ path }) => ({
          contents: `export * from "${path}"; export { default } from "${path}";`,
        }));
        build.onLoad({ filter: /./, namespace: "required" }, ({ path }) => {
          const group = groupOf(path);
          this.#imported.set(group, [...(this.#imported.get(group) ?? []), path].sort());
          return { contents: `module.exports = require("./vendor/${group}.cjs")["${path}"]();` };
        });
      },
    };
  }

  /** Build options for each file, once the plugin has seen what is imported. */
  files() {
    return [...this.#imported].map(([group, paths]) => ({
      outfile: `dist/vendor/${group}.cjs`,
      stdin: {
        contents: paths.map((path) => `exports["${path}"] = () => require("${path}");`).join("\n"),
        resolveDir: fileURLToPath(new URL("..", import.meta.url)),
      },
    }));
  }
}
