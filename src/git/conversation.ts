import { CoppiceError } from "../core/errors.js";
import type { Output } from "../core/output.js";
import type { Git, GitProcess } from "./run.js";

/** A git command that stays running and answers questions in order. Questions may overlap. */
export class Conversation {
  private readonly process: GitProcess;
  private readonly chunks: AsyncIterator<Buffer>;
  private unread: Buffer = Buffer.alloc(0);
  private lastAnswer: Promise<unknown> = Promise.resolve();
  private unanswered = 0;

  constructor(git: Git, args: readonly string[]) {
    this.process = git.start(args);
    this.chunks = this.process.stdout[Symbol.asyncIterator]();
  }

  /** Whether it has answered every question in full, and could answer more. */
  get isIdle(): boolean {
    return this.unanswered === 0 && this.process.isRunning();
  }

  /** Until the next question, it does not keep this process alive. */
  rest(): void {
    this.process.setAwaited(false);
  }

  /** Sends `question` now, and calls `listen` once all earlier answers have been read. */
  ask<T>(question: string, listen: () => Promise<T>): Promise<T> {
    if (this.unanswered++ === 0) this.process.setAwaited(true);
    this.process.stdin.write(question, "latin1");
    const answer = this.lastAnswer.then(async () => {
      const heard = await listen();
      this.unanswered--;
      return heard;
    });
    this.lastAnswer = answer;
    return answer;
  }

  async readUntil(terminator: string): Promise<string> {
    for (;;) {
      const end = this.unread.indexOf(terminator);
      if (end >= 0) return this.take(end + 1).toString("latin1", 0, end);
      await this.fill();
    }
  }

  async readFields(count: number): Promise<string[]> {
    const fields = [];
    while (fields.length < count) fields.push(await this.readUntil("\0"));
    return fields;
  }

  async readBytes(size: number, output: Output): Promise<void> {
    for (let left = size; left > 0; ) {
      if (this.unread.length === 0) await this.fill();
      const chunk = this.take(left);
      left -= chunk.length;
      await output(chunk);
    }
  }

  async end(): Promise<void> {
    this.process.setAwaited(true);
    this.process.stdin.end();
    this.process.stdout.destroy();
    // A failure has already reached whoever asked a question.
    await this.process.finish("any").catch(() => {});
  }

  private take(size: number): Buffer {
    const taken = this.unread.subarray(0, size);
    this.unread = this.unread.subarray(size);
    return taken;
  }

  private async fill(): Promise<void> {
    const { done, value } = await this.chunks.next();
    if (done) {
      await this.process.finish();
      throw new CoppiceError("git-failed", "git ended without answering.", { hint: "Try again." });
    }
    this.unread = this.unread.length === 0 ? value : Buffer.concat([this.unread, value]);
  }
}
