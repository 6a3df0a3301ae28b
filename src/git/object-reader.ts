import type { Output } from "../core/output.js";
import { Conversation } from "./conversation.js";
import type { GitObject, ObjectType, Oid } from "./objects.js";
import type { Git } from "./run.js";

/** Reads objects through one `git cat-file`, which starts with the first question. */
export class ObjectReader {
  private conversation: Conversation | undefined;

  constructor(private readonly git: Git) {}

  /** `name` is anything that git resolves to an object. Undefined means that there is none. */
  async read(name: string): Promise<(GitObject & { oid: Oid }) | undefined> {
    const chunks: Uint8Array[] = [];
    const found = await this.stream(name, (chunk) => chunks.push(chunk));
    return found && { ...found, content: Buffer.concat(chunks) };
  }

  stream(name: string, output: Output): Promise<{ oid: Oid; type: ObjectType } | undefined> {
    const conversation = this.start();
    return conversation.ask(`${name}\n`, async () => {
      const [, oid, type, size] = /^(\w+) (\w+) (\d+)$/.exec(await conversation.readUntil("\n")) ?? [];
      if (oid === undefined) return undefined;
      await conversation.readBytes(Number(size), output);
      await conversation.readUntil("\n");
      return { oid, type: type as ObjectType };
    });
  }

  start(): Conversation {
    this.conversation ??= new Conversation(this.git, ["cat-file", "--batch"]);
    return this.conversation;
  }

  get isIdle(): boolean {
    return this.conversation?.isIdle ?? false;
  }

  async close(): Promise<void> {
    const { conversation } = this;
    this.conversation = undefined;
    await conversation?.end();
  }
}

const KEPT_MS = 10_000;

/** Keeps a reader running for a while after its use, since starting git costs more than most questions. */
export class KeptReader {
  private kept: ObjectReader | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly git: Git) {}

  /** The caller has it alone until `giveBack`. */
  take(): ObjectReader {
    const { kept } = this;
    this.kept = undefined;
    clearTimeout(this.timer);
    if (kept?.isIdle) return kept;
    void kept?.close();
    return new ObjectReader(this.git);
  }

  async giveBack(reader: ObjectReader): Promise<void> {
    if (this.kept || !reader.isIdle) return reader.close();
    reader.start().rest();
    this.kept = reader;
    this.timer = setTimeout(() => void this.close(), KEPT_MS).unref();
  }

  close(): Promise<void> {
    return this.take().close();
  }
}

export async function withReader<T>(git: Git, work: (reader: ObjectReader) => Promise<T>): Promise<T> {
  const reader = new ObjectReader(git);
  try {
    return await work(reader);
  } finally {
    await reader.close();
  }
}
