/** Clients give the model at most one of a result's two forms, and cut it at about 25,000 tokens. */
const LONGEST_RESULT = 24_000;
/** A page leaves room for what comes with it, and for the escapes that JSON adds. */
const PAGE_BYTES = 12_000;
const SHORTEST_TEXT = 200;

type Json = Record<string, unknown>;

/** Shortens lists and texts until a result fits a model's context. `omitted` counts what each of them lost. */
export function bound(result: object, whole: readonly string[] = []): Json {
  const json = JSON.stringify(result);
  const plain: Json = JSON.parse(json);
  if (json.length <= LONGEST_RESULT) return plain;
  for (let items = 256; ; items >>= 1) {
    const omitted: Record<string, number> = {};
    const fields = Object.entries(plain).map(([key, value]) => [
      key,
      whole.includes(key) && items > 0 ? value : shorten(value, key, items, omitted),
    ]);
    const shorter = { ...Object.fromEntries(fields), omitted };
    if (items === 0 || JSON.stringify(shorter).length <= LONGEST_RESULT) return shorter;
  }
}

function shorten(value: unknown, path: string, items: number, omitted: Record<string, number>): unknown {
  const cut = <T extends string | unknown[]>(all: T, most: number) => {
    if (all.length > most) omitted[path] = (omitted[path] ?? 0) + all.length - most;
    return all.slice(0, most) as T;
  };
  if (typeof value === "string") return cut(value, SHORTEST_TEXT + items * 32);
  if (Array.isArray(value)) return cut(value, items).map((item) => shorten(item, `${path}[]`, items, omitted));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, shorten(item, `${path}.${key}`, items, omitted)]),
  );
}

/** Keeps one page of a stream of any length. */
export class Pager {
  private readonly kept: Uint8Array[] = [];
  private size = 0;

  constructor(private readonly offset = 0) {}

  readonly output = (chunk: Uint8Array): void => {
    const [start, end] = [this.offset - this.size, this.offset + PAGE_BYTES + 1 - this.size];
    if (start < chunk.length && end > 0) this.kept.push(Buffer.from(chunk.subarray(Math.max(0, start), end)));
    this.size += chunk.length;
  };

  /** A page ends with a line, or failing that with a character. */
  page(): { text: string; bytes: number; nextOffset?: number } {
    const bytes = Buffer.concat(this.kept);
    let end = Math.min(bytes.length, PAGE_BYTES);
    // Control characters take six times their size in JSON.
    while (JSON.stringify(bytes.toString("utf8", 0, end)).length > PAGE_BYTES * 1.5) end >>= 1;
    if (end === bytes.length) return { text: bytes.toString(), bytes: this.size };
    end = bytes.lastIndexOf("\n", end - 1) + 1 || characterStart(bytes, end);
    return { text: bytes.toString("utf8", 0, end), bytes: this.size, nextOffset: this.offset + end };
  }
}

function characterStart(bytes: Buffer, at: number): number {
  return [at, at - 1, at - 2, at - 3].find((index) => ((bytes[index] as number) & 0xc0) !== 0x80) ?? at;
}
