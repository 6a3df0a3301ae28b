// A worker, so that no file can freeze the page. It answers with ranges: the page never takes markup from it.
import hljs from "highlight.js/lib/common";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import type { Job, Span } from "./highlight.js";
import { languageOf } from "./languages.js";

hljs.registerLanguage("dockerfile", dockerfile);

self.onmessage = ({ data: { path, blocks } }: MessageEvent<Job>) => {
  const language = languageOf(path);
  const colour = (lines: readonly string[]) => spansOf(hljs.highlight(lines.join("\n"), { language }).value);
  postMessage(hljs.getLanguage(language) ? blocks.map(colour) : []);
};

function spansOf(markup: string): Span[][] {
  const lines: Span[][] = [[]];
  const open: string[] = [];
  for (const [token, scope] of markup.matchAll(/<span class="([^"]*)">|<\/span>|\n|[^<\n]+/g)) {
    if (scope !== undefined) open.push(scope);
    else if (token === "</span>") open.pop();
    else if (token === "\n") lines.push([]);
    else lines.at(-1)?.push([token.replace(/&[^;]+;/g, "&").length, open.at(-1) ?? ""]);
  }
  return lines;
}
