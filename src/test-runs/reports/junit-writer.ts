import { stripVTControlCharacters } from "node:util";
import type { TestProblem } from "../public.js";
import { type CaseResult, countCases, type FileResult, totalSeconds } from "./results.js";

type Suite = FileResult & { readonly worker: string };

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
const NOT_IN_XML = /[^\t\n\r\x20-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** A suite for each file. Problems are failed tests of one more, so that no reader takes a red run for green. */
export function formatJUnit(results: readonly Suite[], problems: readonly TestProblem[]): string {
  const cases = problems.map(
    ({ kind, message, paths = [], output = "" }): CaseResult => ({
      name: kind,
      seconds: 0,
      status: "failed",
      message,
      details: [...paths, output].join("\n").trim(),
    }),
  );
  const own = { file: "coppice", worker: "", seconds: 0, cases };
  const suites = cases.length > 0 ? [...results, own] : results;
  const body = suites.map((suite) => formatSuite(suite, suite !== own));
  return `<?xml version="1.0" encoding="UTF-8"?>\n${element("testsuites", { name: "coppice", ...totalsOf(suites) }, body)}\n`;
}

function formatSuite(suite: Suite, isFile: boolean): string {
  const file = isFile ? suite.file : undefined;
  const cases = suite.cases.map((test) => {
    const attributes = { classname: suite.file, name: test.name, file, time: test.seconds.toFixed(3) };
    return element("testcase", attributes, outcomeOf(test));
  });
  return element("testsuite", { name: suite.file, file, hostname: suite.worker, ...totalsOf([suite]) }, cases);
}

function outcomeOf({ status, message, details = "", output, attachments = [] }: CaseResult): string[] {
  const printed = [output ?? [], attachments.map((path) => `[[ATTACHMENT|${path}]]`)].flat().join("\n");
  return [
    status === "failed" ? element("failure", { message }, escapeText(details)) : [],
    status === "skipped" ? element("skipped", {}, []) : [],
    printed === "" ? [] : element("system-out", {}, escapeText(printed)),
  ].flat();
}

function totalsOf(suites: readonly Suite[]) {
  const { tests, failed, skipped } = countCases(suites);
  return { tests, failures: failed, errors: 0, skipped, time: totalSeconds(suites).toFixed(3) };
}

function element(
  name: string,
  attributes: Record<string, string | number | undefined>,
  content: string | readonly string[],
): string {
  const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
  const opening = [name, ...given.map(([key, value]) => `${key}="${escapeAttribute(String(value))}"`)].join(" ");
  if (content.length === 0) return `<${opening}/>`;
  return `<${opening}>${typeof content === "string" ? content : `\n${content.join("\n")}\n`}</${name}>`;
}

function escapeText(text: string): string {
  return stripVTControlCharacters(text)
    .replace(NOT_IN_XML, "\ufffd")
    .replace(/[&<>"]/g, (character) => ENTITIES[character] as string);
}

function escapeAttribute(text: string): string {
  return escapeText(text).replace(/[\t\n\r]/g, (character) => `&#${character.charCodeAt(0)};`);
}
