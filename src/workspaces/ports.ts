import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { CoppiceError, hasErrno, ifExists } from "../core/errors.js";
import type { Store } from "../store/store.js";

const BLOCK_SIZE = 10;
const FIRST_PORT = 20_000;
/** The last block ends below the ports that Linux gives to outgoing connections. */
const BLOCKS = 1270;
/** Only on Linux does a server on the loopback address keep others from listening on all addresses. */
const HOSTS = process.platform === "linux" ? [undefined] : [undefined, "127.0.0.1", "::1"];

/** The first of ten ports that are `holder`'s until it releases them. They were free when first leased. */
export async function leasePorts(store: Store, holder: string): Promise<number> {
  const lease = async () => {
    const leases = readLeases(store);
    const taken = new Set(leases.values());
    // Drawn from the name, so that other projects seldom pick the same, and a workspace made again does.
    const preferred = crc32(`${store.path}\0${holder}`);
    for (let tried = 0; tried < BLOCKS; tried++) {
      const port = FIRST_PORT + ((preferred + tried) % BLOCKS) * BLOCK_SIZE;
      if (taken.has(port) || !(await isBlockFree(port))) continue;
      mkdirSync(leasesOf(store), { recursive: true });
      writeFileSync(join(store.path, "store.tmp"), holder);
      renameSync(join(store.path, "store.tmp"), join(leasesOf(store), String(port)));
      return port;
    }
    throw new CoppiceError("busy", `No block of ${BLOCK_SIZE} ports is free.`, { hint: "Remove some workspaces." });
  };
  return readLeases(store).get(holder) ?? store.exclusively({}, async () => readLeases(store).get(holder) ?? lease());
}

export function releasePorts(store: Store, holder: string): void {
  for (const file of leaseFiles(store, holder)) rmSync(file, { force: true });
}

export function leaseFiles(store: Store, holder: string): string[] {
  const port = readLeases(store).get(holder);
  return port === undefined ? [] : [join(leasesOf(store), String(port))];
}

/** Each holder's first port. A lease is a file named by the port. */
export function readLeases(store: Store): Map<string, number> {
  const leases = new Map<string, number>();
  for (const port of ifExists(() => readdirSync(leasesOf(store))) ?? [])
    ifExists(() => leases.set(readFileSync(join(leasesOf(store), port), "utf8"), Number(port)));
  return leases;
}

function leasesOf(store: Store): string {
  return join(store.path, "ports");
}

async function isBlockFree(first: number): Promise<boolean> {
  const { createServer } = await import("node:net");
  const isFree = (port: number, host: string | undefined) =>
    new Promise<boolean>((resolve) => {
      const server = createServer().once("error", (error) => resolve(!hasErrno(error, "EADDRINUSE")));
      server.listen({ port, host, exclusive: true }, () => server.close(() => resolve(true)));
    });
  for (const host of HOSTS) {
    const answers = await Promise.all(Array.from({ length: BLOCK_SIZE }, (_, offset) => isFree(first + offset, host)));
    if (answers.includes(false)) return false;
  }
  return true;
}
