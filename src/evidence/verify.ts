import type { Session } from "../checkpoints/session.js";
import { CoppiceError, explain } from "../core/errors.js";
import { type OperationOptions, Pace } from "../core/pace.js";
import { byPath } from "../core/paths.js";
import { startHash } from "../git/objects.js";
import { type Member, manifestOf, readWhole, withBundle } from "./bundle.js";
import { type CheckoutFacts, parseReceipt, readCheckout } from "./checkout.js";
import { measure, readExpecting } from "./copy.js";
import { matcher } from "./globs.js";
import { type EvidenceFile, type LeftFile, MANIFEST, pathInWorker, RECEIPT, workerOf } from "./manifest.js";
import { isHidden } from "./names.js";
import { faultOfPng } from "./png.js";

export interface VerifyOptions extends OperationOptions {
  /** Each must match a file that is sound, and no copy of a tracked one. */
  readonly require?: readonly string[];
}

export interface EvidenceProblem {
  readonly kind:
    | "bad-archive"
    | "bad-manifest"
    | "unsafe-path"
    | "corrupt"
    | "missing"
    | "unlisted"
    | "bad-image"
    | "bad-receipt"
    | "repeats-tracked"
    | "required-missing";
  /** For "required-missing", the glob. */
  readonly path: string;
  readonly message: string;
}

export interface VerifyResult {
  readonly kind: "verified" | "failed";
  readonly path: string;
  /** How many files are sound. */
  readonly files: number;
  readonly problems: readonly EvidenceProblem[];
  /** "unchecked" means that there was no checkout to hold it against. */
  readonly receipt: "matches" | "differs" | "absent" | "unchecked";
  /** Files with the content of a tracked file at another path. They satisfy no required glob. */
  readonly copies: readonly string[];
  /** What the manifest says was never kept. */
  readonly left: readonly LeftFile[];
}

/** Audits a folder or a ZIP. With a `checkout`, the receipt and the files are held against it too. */
export async function verifyEvidence(
  path: string,
  options: VerifyOptions = {},
  checkout?: Session,
): Promise<VerifyResult> {
  const audit = new Audit(options);
  await withBundle(path, (members) => audit.run(members, checkout)).catch((error) => {
    if (!(error instanceof CoppiceError && error.code === "damaged" && !audit.hasBegun)) throw error;
    audit.report("bad-archive", path, error.message);
  });
  return { path, ...audit.result() };
}

class Audit {
  hasBegun = false;
  private readonly problems: EvidenceProblem[] = [];
  private readonly sound: string[] = [];
  private readonly copies = new Set<string>();
  private readonly required;
  private receipt: VerifyResult["receipt"] = "absent";
  private left: readonly LeftFile[] = [];

  constructor(private readonly options: VerifyOptions) {
    this.required = (options.require ?? []).map((glob) => ({ glob, matches: matcher([glob]) }));
  }

  report(kind: EvidenceProblem["kind"], path: string, message: string): void {
    this.problems.push({ kind, path, message });
  }

  async run(members: readonly Member[], session: Session | undefined): Promise<void> {
    this.hasBegun = true;
    const manifest = await manifestOf(members).catch((error) => {
      const { message, hint, code } = explain(error);
      this.report("bad-manifest", MANIFEST, code === "not-found" ? `${message} ${hint}` : message);
    });
    this.left = manifest?.left ?? [];
    const listed = new Map(manifest?.files.map((file) => [file.path.normalize(), file]));
    const safe = members.filter(({ path, danger }) => !danger && path !== MANIFEST);
    const checkout = await this.checkReceipt(safe, session);
    const blobs = new Set(checkout?.tracked.values());
    const pace = new Pace(this.options);
    for (const { path, danger } of members) if (danger) this.report("unsafe-path", path, danger);
    for (const member of safe) {
      const entry = listed.get(member.path.normalize());
      if (manifest && !entry) this.report("unlisted", member.path, "The manifest does not list it.");
      else await this.checkFile(member, entry, checkout, blobs);
      await pace.step("reading");
    }
    for (const { path } of members) listed.delete(path.normalize());
    for (const { path } of listed.values()) {
      const why = isHidden(path) ? " upload-artifact drops hidden files without `include-hidden-files: true`." : "";
      this.report("missing", path, `The manifest lists it, and it is not there.${why}`);
    }
    this.checkRequired();
  }

  result(): Omit<VerifyResult, "path"> {
    const { problems, receipt, left } = this;
    const kind = problems.length === 0 ? "verified" : "failed";
    return {
      kind,
      files: this.sound.length,
      problems: problems.sort(byPath),
      receipt,
      copies: [...this.copies].sort(),
      left,
    };
  }

  private async checkReceipt(members: readonly Member[], session: Session | undefined) {
    const member = members.find(({ path }) => path === RECEIPT);
    const receipt = member && (await readWhole(member).then(parseReceipt, () => undefined));
    const checkout = session && (await readCheckout(session, receipt, this.options));
    const fault = member && !receipt ? "It does not say what was run." : checkout?.mismatch;
    if (fault) this.report("bad-receipt", RECEIPT, fault);
    if (member) this.receipt = fault ? "differs" : checkout ? "matches" : "unchecked";
    return checkout;
  }

  private async checkFile(
    member: Member,
    entry: EvidenceFile | undefined,
    checkout: CheckoutFacts | undefined,
    blobs: ReadonlySet<string>,
  ): Promise<void> {
    const { path } = member;
    const blob = checkout && entry && workerOf(path) ? startHash(checkout.format, "blob", entry.size) : undefined;
    try {
      await measure(entry ? readExpecting(entry, member.read()) : member.read(), (chunk) => blob?.update(chunk));
      const fault = /\.png$/i.test(path) ? faultOfPng(await readWhole(member)) : undefined;
      // A test's scratch files are often made to be broken.
      if (fault && !entry?.temporary) return this.report("bad-image", path, fault);
    } catch (error) {
      const why = (error as Error).message.replace(`${path} is damaged: `, "").replace(/\.$/, "");
      return this.report("corrupt", path, `It is damaged: ${why}.`);
    }
    const oid = blob?.digest("hex");
    if (oid && oid === checkout?.tracked.get(entry?.original?.path ?? pathInWorker(path)))
      return this.report("repeats-tracked", path, "It only repeats the tracked file at that path.");
    if (oid && entry?.size && blobs.has(oid)) this.copies.add(path);
    this.sound.push(path);
  }

  private checkRequired(): void {
    for (const { glob, matches } of this.required) {
      const found = this.sound.filter((path) => matches(path) || matches(pathInWorker(path)));
      if (found.some((path) => !this.copies.has(path))) continue;
      const message = found.length > 0 ? "Only copies of tracked files match it." : "No sound file matches it.";
      this.report("required-missing", glob, message);
    }
  }
}
