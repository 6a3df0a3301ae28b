import { parseXml, XmlElement } from "@rgrove/parse-xml";
import { LONGEST_SECONDS } from "../planning/timings-file.js";
import { type CaseResult, type ReportedGroup, totalSeconds } from "./results.js";

const ATTACHMENT = /\[\[ATTACHMENT\|(.+?)\]\]/g;
/** XML forbids them, but some writers pass on what a test has printed, colours and all. */
const CONTROL_CHARACTER = /((?![\0\t\n\r])\p{Cc}|&#27;|&#x1b;)(\[[\d;]*m)?/giu;

/** Gives a group for each test, and for each suite that has none. Throws unless the report is whole. */
export function parseJUnit(text: string): ReportedGroup[] {
  const { root } = parseXml(text.replace(CONTROL_CHARACTER, ""));
  if (root === null || !isSuite(root)) throw new Error("it has no <testsuites> or <testsuite> at the top");
  return readSuite(root, [], "");
}

function readSuite(suite: XmlElement, outerNames: readonly string[], outerHost: string): ReportedGroup[] {
  const { file, filepath, name, hostname: host = outerHost } = suite.attributes;
  const names = [file, filepath, ...outerNames, suite.name === "testsuite" && name].filter(isName);
  const children = elementsOf(suite);
  const groups = children.flatMap((child) => {
    if (isSuite(child)) return readSuite(child, names, host);
    if (child.name !== "testcase") return [];
    const test = readCase(child);
    const { file, classname } = child.attributes;
    return { names: [file, ...names, classname, test.name].filter(isName), host, seconds: test.seconds, cases: [test] };
  });
  requireTotals(suite, groups);
  if (suite.name !== "testsuite") return groups;

  // Hooks and imports count toward a suite's time, and toward none of its tests.
  const overhead = Math.max(0, secondsOf(suite) - totalSeconds(groups));
  const faults = children.filter(isFault).map((fault) => ({ name: name ?? "", seconds: 0, ...describeFault(fault) }));
  const shared = groups.map((group) => ({ ...group, seconds: group.seconds + overhead / groups.length }));
  if (groups.length > 0 && faults.length === 0) return shared;
  return [...shared, { names, host, seconds: groups.length > 0 ? 0 : overhead, cases: faults }];
}

/**
 * Writers differ in what they count, and some count too few. But a report that counts more than it
 * holds has lost something.
 */
function requireTotals(suite: XmlElement, groups: readonly ReportedGroup[]): void {
  const { tests, failures = 0, errors = 0, name = suite.name } = suite.attributes;
  const cases = groups.flatMap((group) => group.cases);
  // Pytest counts a test again when its teardown fails, and from version 9 on each of its subtests.
  const held = Math.max(cases.length + (Number(errors) || 0), elementsOf(suite).filter(isSuite).length);
  const countsSubtests = suite.document?.root?.attributes.name === "pytest tests";
  if (Number(tests) > held && !countsSubtests)
    throw new Error(`"${name}" counts ${tests} tests and holds ${cases.length}`);
  if (Number(failures) + Number(errors) > 0 && !showsFailure(suite))
    throw new Error(`"${name}" counts failures and holds none`);
}

/** Surefire also counts a failure that a second try has made good. */
function showsFailure(element: XmlElement): boolean {
  return isFault(element) || /^flaky(Failure|Error)$/.test(element.name) || elementsOf(element).some(showsFailure);
}

function readCase(test: XmlElement): CaseResult {
  const children = elementsOf(test);
  const fault = children.find(isFault);
  const isSkipped = children.some(({ name }) => name === "skipped") || test.attributes.status === "notrun";
  const printed = children.flatMap(({ name, text }) => (/^system-(out|err)$/.test(name) ? text : [])).join("\n");
  return {
    name: test.attributes.name ?? "",
    seconds: secondsOf(test),
    ...(fault ? describeFault(fault) : { status: isSkipped ? "skipped" : "passed" }),
    output: printed.replace(ATTACHMENT, "").trim() || undefined,
    attachments: [...printed.matchAll(ATTACHMENT)].map(([, path]) => path as string),
  };
}

function describeFault({ attributes, text }: XmlElement) {
  return { status: "failed", message: attributes.message, details: text.trim() } as const;
}

/** Some writers follow their locale: `1,204.5`, `1.204,5`, `1 204,5`. The last mark begins the fraction. */
function secondsOf({ attributes: { time = "" } }: XmlElement): number {
  const seconds = Number(time.replace(/[.,](?=.*[.,])|[\s']/g, "").replace(",", "."));
  return seconds > 0 && seconds <= LONGEST_SECONDS ? seconds : 0;
}

function elementsOf({ children }: XmlElement): XmlElement[] {
  return children.filter((child) => child instanceof XmlElement);
}

function isSuite({ name }: XmlElement): boolean {
  return name === "testsuites" || name === "testsuite";
}

function isFault({ name }: XmlElement): boolean {
  return name === "failure" || name === "error";
}

function isName(name: unknown): name is string {
  return typeof name === "string" && name !== "";
}
