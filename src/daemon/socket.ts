import { lstatSync } from "node:fs";
import { connect } from "node:net";
import { basename, dirname, join } from "node:path";
import { type Beat, PATIENCE_MS, type Request, type Response, receive, send } from "./protocol.js";

/** On Windows, Node has only named pipes, which no folder keeps other users from. */
export const HAS_SOCKETS = process.platform !== "win32";

/** The shortest limit among the systems that Node runs on. */
const LONGEST_ADDRESS = 103;

/** The store is closed to other users, and goes wherever its project goes. */
export function socketIn(store: string): string {
  return join(store, "daemon.sock");
}

/** A socket's address is short, so one that lies deep is reached from within its folder. `use` must not wait. */
export function withAddress<T>(path: string, use: (address: string) => T): T {
  if (Buffer.byteLength(path) <= LONGEST_ADDRESS) return use(path);
  const before = process.cwd();
  process.chdir(dirname(path));
  try {
    return use(basename(path));
  } finally {
    process.chdir(before);
  }
}

/** Whatever else lies there, or belongs to another user, is told nothing. */
export function hasOwnSocket(store: string): boolean {
  const stats = lstatSync(socketIn(store), { throwIfNoEntry: false });
  return stats?.isSocket() === true && stats.uid === process.geteuid?.();
}

/** "absent" is a daemon that is not there or has died; "silent" is one that does not answer. */
export type Outcome = Response | { readonly kind: "absent" | "silent" };

export function ask(store: string, request: Request, onFlash?: (text: string) => void): Promise<Outcome> {
  return new Promise((resolve) => {
    if (!hasOwnSocket(store)) return resolve({ kind: "absent" });
    const socket = withAddress(socketIn(store), (address) => connect(address));
    const settle = (outcome: Outcome) => {
      resolve(outcome);
      // Not before the caller has acted: one that exits is spared a millisecond.
      setImmediate(() => socket.destroy());
    };
    socket.on("error", () => {}).on("close", () => settle({ kind: "absent" }));
    socket.setTimeout(PATIENCE_MS, () => settle({ kind: "silent" }));
    receive<Response | Beat>(socket, (message) => {
      if (message.kind !== "beat") settle(message);
      else if (message.flash) onFlash?.(message.flash);
    });
    send(socket, request);
  });
}
