import { once } from "node:events";
import { chmodSync, linkSync, lstatSync, renameSync, rmSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import { ask, socketIn, withAddress } from "./socket.js";

/** A daemon's hold on its project's socket. */
export interface Claim {
  /** False once the socket, or the project, has been deleted, moved or replaced. */
  isHeld(): boolean;
  release(): void;
}

/**
 * Puts `server` behind the project's socket, unless another daemon is there. The socket gets its
 * name only once it listens and is closed to others. Of two that replace a dead one at once, the
 * first finds that it no longer holds its claim.
 */
export async function claimSocket(server: Server, store: string): Promise<Claim | undefined> {
  const [path, temporary] = [socketIn(store), join(store, `daemon.${process.pid}`)];
  rmSync(temporary, { force: true });
  try {
    await once(
      withAddress(temporary, (address) => server.listen({ path: address, exclusive: true })),
      "listening",
    );
    chmodSync(temporary, 0o600);
    const { ino } = lstatSync(temporary);
    if (!linkIfFree(temporary, path)) {
      if ((await ask(store, { kind: "status" })).kind === "running") return undefined;
      renameSync(temporary, path);
    }
    const isHeld = () => inodeOf(path) === ino;
    return { isHeld, release: () => void (isHeld() && rmSync(path, { force: true })) };
  } finally {
    rmSync(temporary, { force: true });
  }
}

function linkIfFree(source: string, path: string): boolean {
  try {
    linkSync(source, path);
    return true;
  } catch {
    return false;
  }
}

function inodeOf(path: string): number | undefined {
  try {
    return lstatSync(path).ino;
  } catch {
    return undefined;
  }
}
