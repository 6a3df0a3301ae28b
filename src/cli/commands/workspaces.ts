import type { Allocation } from "../../index.js";
import type { Invocation, Reply } from "../invocation.js";
import { plain } from "../terminal.js";

const OPENINGS = { created: "Created workspace", reused: "Reused workspace", "dry-run": "Would use workspace" };

export async function create(
  cli: Invocation,
  name: string,
  { base, dryRun }: { base?: string; dryRun?: boolean },
): Promise<Reply> {
  const project = await cli.project();
  // With -w, the current HEAD is that workspace's.
  const from =
    cli.flags.workspace === undefined || base !== undefined
      ? undefined
      : (await (await cli.workspace()).status(cli.options)).head?.commit;
  const options = { ...cli.options, base: base ?? from ?? undefined };
  const result = await (dryRun ? project.planWorkspace(name, options) : project.createWorkspace(name, options));
  return { result, lines: [wordAllocation(result)] };
}

export function wordAllocation({
  kind,
  name,
  path,
  branch,
  anchor,
}: Allocation & { kind: keyof typeof OPENINGS }): string {
  const details = [branch === null ? "detached" : `branch ${branch}`, anchor && `from ${anchor.slice(0, 10)}`]
    .filter(Boolean)
    .join(", ");
  return plain(`${OPENINGS[kind]} ${name} (${details}) in ${path}`);
}
