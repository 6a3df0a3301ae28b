const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const BOX = "M3.5 2h9A1.5 1.5 0 0 1 14 3.5v9a1.5 1.5 0 0 1-1.5 1.5h-9A1.5 1.5 0 0 1 2 12.5v-9A1.5 1.5 0 0 1 3.5 2";
const dot = (x: number, y: number, r = 1.6) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  added: `${BOX}M8 5.5v5M5.5 8h5`,
  deleted: `${BOX}M5.5 8h5`,
  modified: `${BOX}${dot(8, 8, 1.2)}${dot(8, 8, 0.3)}`,
  renamed: `${BOX}M5 8h6M8.8 5.8 11 8l-2.2 2.2`,
  archive: "M1.75 2.75h12.5v3H1.75zM2.75 5.75v7.5h10.5v-7.5M6.5 8.5h3",
  branch: `${dot(4.5, 3.2)}${dot(4.5, 12.8)}${dot(11.5, 4.2)}M4.5 4.8v6.4M11.5 5.8c0 3.7-7 1.7-7 5.2`,
  fork: `${dot(4, 3.2)}${dot(12, 3.2)}${dot(8, 12.8)}M4 4.8V6a2 2 0 0 0 2 2h4a2 2 0 0 0 2-2V4.8M8 8v3.2`,
  checkpoint: `${dot(8, 8, 2.75)}M1 8h4.2M10.8 8H15`,
  chevron: "m4.5 6.25 3.5 3.5 3.5-3.5",
  arrow: "M3 8h10M9.5 4.5 13 8l-3.5 3.5",
  expand: "m5.5 4.5 2.5-2.5 2.5 2.5M8 2v3.5m-2.5 6 2.5 2.5 2.5-2.5M8 14v-3.5M2 8h1.5M5.5 8h1.5M9 8h1.5M12.5 8H14",
  failed: `${RING}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  passed: `${RING}m-2.7 6.5 1.9 1.9 3.5-3.9`,
  stopped: `${RING}M5.5 8h5`,
  file: "M3.25 1.75h6l3.5 3.5v9h-9.5zM9 2v3.5h3.5",
  flask: "M5.5 1.75h5M6.5 2v4.25l-3.8 6.5a1 1 0 0 0 .85 1.5h8.9a1 1 0 0 0 .85-1.5L9.5 6.25V2M4.5 10h7",
  folder: "M1.75 3.75a1 1 0 0 1 1-1H6l1.5 2h5.75a1 1 0 0 1 1 1v6.5a1 1 0 0 1-1 1H2.75a1 1 0 0 1-1-1z",
  keyboard: "M1.25 3.75h13.5v8.5H1.25zM4 6.5h.1M6.6 6.5h.1M9.3 6.5h.1M12 6.5h.1M5 9.6h6",
  lock: "M3.25 7.25h9.5v7h-9.5zM5.25 7V4.75a2.75 2.75 0 0 1 5.5 0V7",
  moon: "M13.75 9.5A6 6 0 1 1 6.5 2.25a5.2 5.2 0 0 0 7.25 7.25",
  sun: `${dot(8, 8, 2.8)}M8 1v1.3M8 13.7V15M1 8h1.3M13.7 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1`,
  pencil: "m2.5 13.5.75-3.25 7.75-7.75 2.5 2.5-7.75 7.75zM9.5 4l2.5 2.5",
  restore: "M2.4 9.5A5.8 5.8 0 1 0 3 5M2.5 2v3.25h3.25M8 5.25V8.3l2 1.2",
  revert: "M5.5 3 2.5 6l3 3M3 6h7a3.5 3.5 0 0 1 0 7H7",
  search: `${dot(7, 7, 4.5)}M10.5 10.5 14 14`,
  sidebar: `${BOX}M6.25 2v12`,
  warning: "M7.1 2.5 1.6 12.2a1 1 0 0 0 .9 1.55h11a1 1 0 0 0 .9-1.55L8.9 2.5a1 1 0 0 0-1.8 0M8 6.2v2.8M8 11.3v.1",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name, tone = "", label }: { name: IconName; tone?: string; label?: string }) {
  return (
    <svg class={`icon ${name} ${tone}`} viewBox="0 0 16 16" role="img" aria-label={label} aria-hidden={!label}>
      <path d={PATHS[name]} />
    </svg>
  );
}
