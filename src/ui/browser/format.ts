import type { Entry } from "../protocol.js";

const REASONS: Partial<Record<NonNullable<Entry["reason"]>, string>> = {
  manual: "Checkpoint",
  "turn-start": "Edits between turns",
  correction: "Edits that the watcher missed",
  send: "Sent",
  submit: "Submitted",
  receive: "Received",
  fork: "Forked",
};

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

const relative = new Intl.RelativeTimeFormat("en", { style: "short" });

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function ago(time: Date): string {
  const seconds = (Date.now() - time.getTime()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? [];
  return unit ? relative.format(-Math.floor(seconds / size), unit).replace(".", "") : "just now";
}

export function duration(seconds: number): string {
  if (seconds < 59.5) return `${seconds < 10 ? Number(seconds.toFixed(1)) : Math.round(seconds)}s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

export function titleOf({ id, label, reason, from }: Pick<Entry, "id" | "label" | "reason" | "from">): string {
  if (label) return label;
  if (reason === undefined) return `Turn ${id}`;
  if (reason === "turn-start" && from === undefined) return "Starting point";
  return REASONS[reason] ?? reason.replace("before-", "Before ");
}

/** Spells out the characters that would hide or reorder text. */
export function visible(text: string): string {
  return text.replace(
    /(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `‹U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}
