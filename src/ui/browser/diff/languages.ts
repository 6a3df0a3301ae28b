import { extensionOf } from "../../media.js";

/** Where highlight.js does not know a file by its ending. */
const LANGUAGES = new Map([
  ["cts", "typescript"],
  ["mts", "typescript"],
  ["svelte", "xml"],
  ["vue", "xml"],
  ["htm", "xml"],
  ["pyi", "python"],
  ["gemfile", "ruby"],
  ["rakefile", "ruby"],
]);

export function languageOf(path: string): string {
  const extension = extensionOf(path);
  return LANGUAGES.get(extension) ?? extension;
}
