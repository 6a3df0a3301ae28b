import { mkdirSync, rmSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { ancestorsOf } from "../core/paths.js";
import { createFrom } from "../files/durable.js";
import { syncBelow } from "./copy.js";
import { type EvidenceFile, pathInWorker, updateManifest } from "./manifest.js";

/**
 * Makes way for new files at `paths`: what was kept there before, `out.png`, becomes `out~1.png`.
 * It gives the files that have moved, by their old paths.
 */
export async function supersede(
  run: string,
  kept: readonly EvidenceFile[],
  paths: readonly string[],
): Promise<Map<string, EvidenceFile>> {
  const along = (path: string) => [path, ...ancestorsOf(path)];
  const [incoming, needed] = [new Set(paths), new Set(paths.flatMap(along))];
  const taken = new Set([...needed, ...kept.flatMap(({ path }) => along(path))]);
  const moves = new Map<string, EvidenceFile>();
  for (const file of kept) {
    // A file may also have become a folder, or a folder a file.
    const obstacle = needed.has(file.path) ? file.path : ancestorsOf(file.path).find((folder) => incoming.has(folder));
    if (obstacle === undefined) continue;
    const path = freeName(obstacle, taken) + file.path.slice(obstacle.length);
    mkdirSync(dirname(join(run, path)), { recursive: true });
    rmSync(join(run, path), { force: true });
    createFrom(join(run, file.path), join(run, path));
    moves.set(file.path, { original: { path: pathInWorker(file.path) }, ...file, path });
  }
  const move = (file: EvidenceFile) => moves.get(file.path) ?? file;
  if (moves.size > 0) {
    await syncBelow(run, [...moves.values()]);
    await updateManifest(run, (manifest) => ({ ...manifest, files: manifest.files.map(move) }));
    for (const path of moves.keys()) rmSync(join(run, path));
  }
  return moves;
}

function freeName(path: string, taken: ReadonlySet<string>): string {
  const extension = posix.extname(path);
  for (let version = 1; ; version++) {
    const name = `${path.slice(0, path.length - extension.length)}~${version}${extension}`;
    if (!taken.has(name)) return name;
  }
}
