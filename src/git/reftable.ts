import { join } from "node:path";
import { type GitLocation, readLine } from "./location.js";

const MOST_REMEMBERED = 1000;

/**
 * Only git can read a reftable, but it need not be asked twice: each change to a ref adds a table
 * with a new name, so an answer holds for as long as the lists of tables do.
 */
export function whileRefsStand<T>(): (location: GitLocation, ask: () => Promise<T>) => Promise<T> {
  const remembered = new Map<string, { tables: string; answer: T }>();
  return async ({ gitDir, commonDir }, ask) => {
    const tables = [gitDir, commonDir].map((folder) => readLine(join(folder, "reftable", "tables.list"))).join("");
    const known = remembered.get(gitDir);
    if (known?.tables === tables) return known.answer;
    const answer = await ask();
    if (remembered.size >= MOST_REMEMBERED) remembered.clear();
    if (tables !== "") remembered.set(gitDir, { tables, answer });
    return answer;
  };
}
