import { CommandRunner } from "./command-runner.js";
import type { Runner } from "./runner.js";

/** Adds the other tests of a script such as `vitest run && playwright test`, which count as one more file. */
export function withRest(runner: Runner, rest: string): Runner {
  return {
    label: `${runner.label} && ${rest}`,
    mostFiles: runner.mostFiles,
    async list(site) {
      const listing = await runner.list(site);
      return { ...listing, files: [...listing.files, rest] };
    },
    async run(site, files, onResult) {
      const own = files.filter((file) => file !== rest);
      const runRest = () => new CommandRunner(rest, undefined).run(site, [rest], onResult);
      if (own.length === 0) return runRest();
      const end = await runner.run(site, own, onResult);
      if (own.length < files.length && !site.signal?.aborted) await runRest();
      return end;
    },
  };
}
