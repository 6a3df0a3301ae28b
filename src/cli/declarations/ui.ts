import { InvalidArgumentError } from "commander";
import type { Declare } from "./shared.js";

export const declareUi: Declare = (program, act) => {
  program
    .command("ui")
    .description("show workspaces, turns, diffs and test runs on a live local page")
    .option("--port <number>", "listen on this port of 127.0.0.1; the default is a free one", parsePort)
    .option("--no-open", "print the address, and start no browser")
    .action(act(() => import("../commands/ui.js"), "ui"));
};

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number up to 65535.");
}
