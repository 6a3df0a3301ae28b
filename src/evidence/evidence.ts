import { realpathSync } from "node:fs";
import { join } from "node:path";
import { ROOT_WORKSPACE } from "../checkpoints/locked-workspace.js";
import { CoppiceError, explained } from "../core/errors.js";
import { collect, type Output } from "../core/output.js";
import type { ProjectContext } from "../workspaces/context.js";
import type { ExportOptions, ExportResult } from "./export.js";
import type { EvidenceFile, Manifest } from "./manifest.js";
import type { RunEvidence } from "./retention.js";
import type { VerifyOptions, VerifyResult } from "./verify.js";

/** Audits a folder or a ZIP on its own. `project.evidence.verify` also holds it against a checkout. */
export function verifyEvidence(path: string, options: VerifyOptions = {}): Promise<VerifyResult> {
  return explained(async () => (await import("./verify.js")).verifyEvidence(path, options));
}

/** The files that a project's test runs produced. A run is named by its id, its folder, or "latest". */
export class Evidence {
  readonly #context: ProjectContext;
  readonly #settle: () => Promise<unknown>;

  /** @internal `settle` collects the evidence of runs whose process died. */
  constructor(context: ProjectContext, settle: () => Promise<unknown>) {
    this.#context = context;
    this.#settle = settle;
  }

  /** The runs that are kept, newest first. */
  list(): Promise<{ kind: "evidence"; runs: RunEvidence[] }> {
    return explained(async () => {
      await this.#settle();
      const { listEvidence } = await import("./retention.js");
      return {
        kind: "evidence",
        runs: listEvidence(this.#context.findStore(), this.#context.config.evidence.keepDays),
      };
    });
  }

  files(run: string): Promise<Manifest & { kind: "evidence-files"; run: string; path: string }> {
    return explained(async () => {
      const { id, folder } = await this.#find(run);
      const { readManifest } = await import("./manifest.js");
      return { kind: "evidence-files", run: id, path: folder, ...readManifest(folder) };
    });
  }

  /** One file, checked against the manifest. `content` is empty where `output` has received it. */
  read(
    run: string,
    path: string,
    { output }: { readonly output?: Output } = {},
  ): Promise<EvidenceFile & { kind: "evidence-file"; content: Uint8Array }> {
    return explained(async () => {
      const kept = await this.files(run);
      const file = kept.files.find((candidate) => candidate.path === path);
      if (file === undefined) {
        throw new CoppiceError("not-found", `Run ${kept.run} has no file "${path}".`, {
          hint: `\`coppice evidence list ${kept.run}\` shows its files.`,
        });
      }
      const { readExpecting, readInside } = await import("./copy.js");
      const write = async (to: Output) => {
        for await (const chunk of readExpecting(file, readInside(join(realpathSync.native(kept.path), path))))
          await to(chunk);
      };
      if (output) await write(output);
      return { kind: "evidence-file", ...file, content: output ? Buffer.alloc(0) : await collect(write) };
    });
  }

  /** Writes a folder or a ZIP with a manifest. It holds no private file, and TMPDIR files only by an include glob. */
  export(run: string, options: ExportOptions): Promise<ExportResult> {
    return explained(async () => {
      const { exportRun } = await import("./export.js");
      return exportRun((await this.#find(run)).folder, this.#context.config.evidence, options);
    });
  }

  /** Audits a folder or a ZIP, and holds its receipt and files against a workspace: `root`, unless you name another. */
  verify(path: string, options: VerifyOptions & { readonly workspace?: string } = {}): Promise<VerifyResult> {
    return explained(async () => {
      const checkout = this.#context.session(options.workspace ?? ROOT_WORKSPACE);
      return (await import("./verify.js")).verifyEvidence(path, options, checkout);
    });
  }

  async #find(run: string) {
    await this.#settle();
    return (await import("./runs.js")).findRun(this.#context.findStore(), run);
  }
}
