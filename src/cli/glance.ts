/** What a command line asks for, as far as can be told without loading its parser. */
export interface Glance {
  readonly command: string;
  /** The value of `-C`. */
  readonly folder: string;
}

const TAKES_VALUE = /^(-C|-w|--workspace)$/;

export function glanceAt(argv: readonly string[]): Glance {
  const command = argv.find((word, at) => !word.startsWith("-") && !TAKES_VALUE.test(argv[at - 1] ?? "")) ?? "";
  return { command, folder: argv.findLast((_, at) => argv[at - 1] === "-C") ?? "." };
}
