import { useState } from "preact/hooks";

const YEAR_SECONDS = 31_536_000;

/** One of two choices, kept between visits. A cookie holds it, since other storage is lost with each new port. */
export function usePreference<T extends string>(name: string, choices: readonly [T, T]): [T, (choice?: T) => void] {
  const key = `coppice-${name}`;
  const [chosen, setChosen] = useState(
    () => choices.find((choice) => document.cookie.split("; ").includes(`${key}=${choice}`)) ?? choices[0],
  );
  const choose = (choice = choices[chosen === choices[0] ? 1 : 0]) => {
    // biome-ignore lint/suspicious/noDocumentCookie: older browsers have no Cookie Store
    document.cookie = `${key}=${choice}; max-age=${YEAR_SECONDS}; samesite=strict`;
    setChosen(choice);
  };
  return [chosen, choose];
}
