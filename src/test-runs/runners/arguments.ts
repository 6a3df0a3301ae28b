/** Options by name: those that stand alone, and those that take a value. */
export interface OptionNames {
  readonly flags?: readonly string[];
  readonly valued?: readonly string[];
}

export function without(words: readonly string[], { flags = [], valued = [] }: OptionNames): string[] {
  const names = [...flags, ...valued];
  return words.filter((word, at) => !names.includes(nameOf(word)) && !valued.includes(words[at - 1] ?? ""));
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
