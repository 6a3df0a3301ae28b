import { rmSync } from "node:fs";
import { join } from "node:path";
import { CoppiceError } from "../core/errors.js";
import { manifestOf, withBundle } from "./bundle.js";
import { readExpecting, syncBelow, writeVerified } from "./copy.js";
import { addToManifest, type EvidenceFile, type Manifest, workerOf } from "./manifest.js";
import { isSafePath, portable } from "./names.js";

/**
 * Copies the evidence in a folder or a ZIP into a run, checking each file against its manifest.
 * `rename` gives each file's path in the run, or undefined to pass it over.
 */
export function adoptEvidence(
  source: string,
  run: string,
  rename: (path: string) => string | undefined,
): Promise<Manifest> {
  return withBundle(source, async (members) => {
    const manifest = await manifestOf(members);
    const found = new Map(members.filter(({ danger }) => !danger).map((member) => [member.path.normalize(), member]));
    const files: EvidenceFile[] = [];
    try {
      for (const file of manifest.files) {
        const { original, ...rest } = file;
        const unexported = `${workerOf(file.path)}/${original?.path}`;
        const isRespelled = original !== undefined && portable(unexported) === file.path;
        const path = rename(isRespelled ? unexported : file.path);
        if (path === undefined) continue;
        const member = found.get(file.path.normalize());
        if (member === undefined || !isSafePath(path)) {
          throw new CoppiceError("damaged", `${file.path} is missing from ${source}, or has an unsafe path.`, {
            hint: "Export it again. upload-artifact drops hidden files without `include-hidden-files: true`.",
          });
        }
        await writeVerified(join(run, path), readExpecting(file, member.read()));
        files.push({ ...(isRespelled ? rest : file), path, worker: workerOf(path) });
      }
      const left = manifest.left.flatMap((file) => {
        const path = rename(file.path);
        return path === undefined ? [] : [{ ...file, path }];
      });
      await syncBelow(run, files);
      await addToManifest(run, { files, left });
      return { files, left };
    } catch (error) {
      for (const { path } of files) rmSync(join(run, path), { force: true });
      throw error;
    }
  });
}
