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

  async close(): Promise<void> {
    const { conversation } = this;
    this.conversation = undefined;
    await conversation?.end();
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
