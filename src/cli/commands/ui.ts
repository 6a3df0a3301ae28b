import { spawn } from "node:child_process";
import { servePage } from "../../ui/server.js";
import type { Invocation, Reply } from "../invocation.js";
import { KeptProject } from "../kept-project.js";

const OPENERS: Partial<Record<NodeJS.Platform, string>> = { darwin: "open", win32: "explorer" };

/** Answers as soon as the page is up. The server then keeps the process alive until a signal comes. */
export async function ui(cli: Invocation, flags: { port?: number; open: boolean }): Promise<Reply> {
  const kept = new KeptProject(cli.becomeServer());
  const { workspace } = cli.flags;
  const view = await kept.use((project) =>
    workspace === undefined ? "" : `#${new URLSearchParams({ workspace: project.workspace(workspace).name })}`,
  );
  const server = await servePage(kept, flags.port);
  cli.cancellable().signal.addEventListener("abort", () => void server.close().then(() => kept.close()));
  if (flags.open) openBrowser(server.launchUrl() + view);
  const result = { kind: "serving", url: server.url + view };
  return {
    result,
    lines: [result.url],
    aside: ["Whoever has this address can read and restore your work. Ctrl-C stops the page."],
  };
}

/** Where there is no browser, the printed address is all that is needed. */
function openBrowser(url: string): void {
  const program = process.env.BROWSER || (OPENERS[process.platform] ?? "xdg-open");
  spawn(program, [url], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}
