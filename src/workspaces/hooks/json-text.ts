import { createScanner, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";

/** Edits JSON as text, so that comments, spacing and line endings stay as their author left them. */
export class JsonText {
  top: Node;
  private readonly newline: string;
  private readonly step: string;

  constructor(public text: string) {
    this.top = parse(text);
    this.newline = text.includes("\r\n") ? "\r\n" : "\n";
    this.step = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  }

  /** Adds an item to the end of a list or, with a `key`, of an object. */
  append(container: Node, value: unknown, key?: string): void {
    const outer = this.indentAt(container.offset);
    const lineBreak = this.newline + outer + this.step;
    const json = (key === undefined ? "" : `${JSON.stringify(key)}: `) + JSON.stringify(value, null, this.step);
    const item = lineBreak + json.replaceAll("\n", lineBreak);
    const last = container.children?.at(-1);
    const at = last ? endOf(last) : container.offset + 1;
    this.splice(at, at, last ? `,${item}` : item + (this.isOneLine(container) ? this.newline + outer : ""));
  }

  replace(node: Node, value: unknown): void {
    this.splice(node.offset, endOf(node), JSON.stringify(value));
  }

  /** Takes a value out of its list or object, with its key and one comma. It reverses `append`. */
  remove(value: Node): void {
    const item = value.parent?.type === "property" ? value.parent : value;
    const container = item.parent as Node;
    const siblings = container.children ?? [];
    const previous = siblings[siblings.indexOf(item) - 1];
    const [before, after] = [this.text.slice(0, item.offset), this.text.slice(endOf(item))];
    // The line break that ends a comment must stay.
    const kept = /\/\/.*$/.test(before.trimEnd()) && !/^\s*\n/.test(after) ? before : before.trimEnd();
    const comma = this.commaAfter(previous ?? item);
    if (previous) this.set(kept.slice(0, comma) + kept.slice((comma as number) + 1) + after);
    else if (comma !== undefined) this.set(kept + this.text.slice(endOf(item), comma) + this.text.slice(comma + 1));
    else this.set(kept + (kept.length === container.offset + 1 ? after.replace(/^\s+(?=[\]}])/, "") : after));
  }

  private commaAfter(node: Node): number | undefined {
    const scanner = createScanner(this.text, true);
    scanner.setPosition(endOf(node));
    scanner.scan();
    return this.text[scanner.getTokenOffset()] === "," ? scanner.getTokenOffset() : undefined;
  }

  private indentAt(offset: number): string {
    return /^[ \t]*/.exec(this.text.slice(this.text.lastIndexOf("\n", offset) + 1))?.[0] ?? "";
  }

  private isOneLine({ offset, length }: Node): boolean {
    return !this.text.slice(offset, offset + length).includes("\n");
  }

  private splice(start: number, end: number, content: string): void {
    this.set(this.text.slice(0, start) + content + this.text.slice(end));
  }

  private set(text: string): void {
    this.top = parse(text);
    this.text = text;
  }
}

function parse(text: string): Node {
  const errors: ParseError[] = [];
  // A space in place of a byte-order mark keeps every offset true.
  const top = parseTree(text.replace(/^\uFEFF/, " "), errors, { allowTrailingComma: true });
  const [problem] = errors;
  if (problem === undefined) return top as Node;
  const line = text.slice(0, problem.offset).split("\n").length;
  throw new SyntaxError(`line ${line} is not valid JSON (${printParseErrorCode(problem.error)})`);
}

function endOf({ offset, length }: Node): number {
  return offset + length;
}
