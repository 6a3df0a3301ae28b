/** Options by name: those that stand alone, and those that take a value. */
export interface OptionNames {
  readonly flags?: readonly string[];
  readonly valued?: readonly string[];
}

export function without(words: readonly string[], { flags = [], valued = [] }: OptionNames): string[] {
  const isValue = (word: string, previous = "") =>
    valued.includes(previous) || (flags.includes(previous) && /^(true|false)$/.test(word));
  return words.filter((word, at) => ![...flags, ...valued].includes(nameOf(word)) && !isValue(word, words[at - 1]));
}

/** For an option that takes all words up to the next one: `--project a b` becomes `--project=a --project=b`. */
export function oneValueEach(words: readonly string[], option: string): string[] {
  const follows = (at: number) => words.slice(0, at + 1).findLast((word) => word.startsWith("-")) === option;
  return words.flatMap((word, at) => (word === option ? [] : follows(at) ? `${option}=${word}` : word));
}

/** Each of `defaults` that `given` does not set itself, then `given`. */
export function withDefaults(defaults: readonly string[], given: readonly string[]): string[] {
  return [...defaults.filter((option) => !given.map(nameOf).includes(nameOf(option))), ...given];
}

/** Tells the options, with their values, from the files and filters among them. */
export function separate(
  words: readonly string[],
  takesValue: (option: string) => boolean,
): Record<"options" | "filters", string[]> {
  const isOption = (word: string, at: number) => {
    const previous = words[at - 1] ?? "";
    return word.startsWith("-") || (/^-[^=]+$/.test(previous) && takesValue(previous));
  };
  return { options: words.filter(isOption), filters: words.filter((word, at) => !isOption(word, at)) };
}

function nameOf(word: string): string {
  return word.replace(/=.*/s, "");
}
