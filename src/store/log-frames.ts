import { crc32 } from "node:zlib";
import type { GitObject, ObjectType, Oid } from "../git/objects.js";

/** One change to a workspace's records. It counts in full or not at all. */
export interface Frame<State> {
  readonly state: State;
  readonly refs: Readonly<Record<string, Oid>>;
  readonly objects: readonly (readonly [Oid, GitObject])[];
}

interface Description<State> extends Omit<Frame<State>, "objects"> {
  readonly objects: [Oid, ObjectType, number][];
}

const LENGTHS_SIZE = 8;
export const CHECKSUM_SIZE = 4;

/** The frame's length, the description's length, the description, each object, and a CRC-32. */
export function encodeFrame<State>({ state, refs, objects }: Frame<State>): Buffer {
  const description: Description<State> = {
    state,
    refs,
    objects: objects.map(([oid, { type, content }]) => [oid, type, content.length]),
  };
  const json = Buffer.from(JSON.stringify(description));
  const frame = Buffer.concat([
    Buffer.alloc(LENGTHS_SIZE),
    json,
    ...objects.map(([, { content }]) => content),
    Buffer.alloc(CHECKSUM_SIZE),
  ]);
  frame.writeUInt32BE(frame.length, 0);
  frame.writeUInt32BE(json.length, 4);
  frame.writeUInt32BE(crc32(frame.subarray(0, -CHECKSUM_SIZE)), frame.length - CHECKSUM_SIZE);
  return frame;
}

/** The whole frames, and where they end. What follows was cut off before anyone was answered. */
export function decodeFrames<State>(log: Buffer): { frames: Frame<State>[]; end: number } {
  const frames = [];
  let end = 0;
  while (end + LENGTHS_SIZE <= log.length) {
    const checksumAt = end + log.readUInt32BE(end) - CHECKSUM_SIZE;
    if (checksumAt < end + LENGTHS_SIZE || checksumAt + CHECKSUM_SIZE > log.length) break;
    if (crc32(log.subarray(end, checksumAt)) !== log.readUInt32BE(checksumAt)) break;
    let at = end + LENGTHS_SIZE + log.readUInt32BE(end + 4);
    const description: Description<State> = JSON.parse(log.toString("utf8", end + LENGTHS_SIZE, at));
    const objects = description.objects.map(([oid, type, size]) => {
      at += size;
      return [oid, { type, content: log.subarray(at - size, at) }] as const;
    });
    frames.push({ ...description, objects });
    end = checksumAt + CHECKSUM_SIZE;
  }
  return { frames, end };
}
