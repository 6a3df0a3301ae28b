import fc from "fast-check";
import { expect, test } from "vitest";
import { CoppiceError } from "../../src/core/errors.js";
import { PAUSED_FILES, unpackParcel } from "../../src/handover/parcel.js";

const OID = "a".repeat(40);
const TIME = "2027-01-04T10:00:00.000Z";
const SOUND = {
  format: 1,
  head: { branch: "refs/heads/auth", commit: OID },
  anchor: OID,
  staged: OID,
  marks: [{ path: "a", mode: 0o100644, oid: OID, flags: 0x1000 }],
  paused: { operation: "merge", files: { MERGE_MSG: "m" }, refs: { REVERT_HEAD: OID }, commits: [OID] },
  label: {
    allocation: "a",
    thread: "t",
    serial: 1,
    previous: { commit: OID, depth: 1 },
    branchTips: [OID],
    history: [OID],
  },
  checkpoint: { id: 1, time: TIME, reason: "manual" },
};

function unpack(body) {
  try {
    return unpackParcel({ tree: OID, parents: [OID], message: `Coppice hand-over\n\n${body}\n` });
  } catch (error) {
    expect(error).toBeInstanceOf(CoppiceError);
    return undefined;
  }
}

/** The path to every value in `value`. */
function placesIn(value) {
  const entries = typeof value === "object" ? Object.entries(value) : [];
  return entries.flatMap(([key, inner]) => [[key], ...placesIn(inner).map((place) => [key, ...place])]);
}

test("a hand-over's message with any one value changed is refused, or is still well formed", () => {
  expect(unpack(JSON.stringify(SOUND)).form.files).toBe(OID);
  const odd = fc.constantFrom(
    "--all",
    `${OID}\nx`,
    "refs/heads/a b",
    TIME.replace("-01", "-19"),
    2 ** 32 + 0x1000,
    { "../x": "" },
    { toString: 1, valueOf: 1 },
  );
  const property = fc.property(fc.constantFrom(...placesIn(SOUND)), fc.oneof(odd, fc.jsonValue()), (place, value) => {
    const body = structuredClone(SOUND);
    place.slice(0, -1).reduce((inner, key) => inner[key], body)[place.at(-1)] = value;
    const { form, label, checkpoint } = unpack(JSON.stringify(body)) ?? {};
    if (form === undefined) return;
    expect(body.format).toBe(1);
    const oids = [form.head.commit, form.anchor, form.staged, ...form.marks.map(({ oid }) => oid), ...label.history];
    expect(oids.filter((oid) => oid !== undefined && oid !== OID)).toEqual([]);
    expect(form.head.branch ?? "refs/heads/x").toMatch(/^refs\/heads\/\S+$/);
    expect(PAUSED_FILES).toEqual(expect.arrayContaining(Object.keys(form.paused.files)));
    expect(form.marks.filter(({ flags }) => flags < 0 || flags >= 2 ** 31)).toEqual([]);
    expect(Date.parse(checkpoint.time)).not.toBeNaN();
  });
  fc.assert(property, { seed: 4, numRuns: 5000 });
});

test("a message that is cut short is refused", () => {
  const body = JSON.stringify(SOUND);
  for (let length = 0; length < body.length; length++) expect(unpack(body.slice(0, length))).toBeUndefined();
});
