import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import type { MiddlewareHandler } from "hono";

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect", "worker"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

const HEADERS = {
  "Content-Security-Policy": POLICY,
  "Cross-Origin-Opener-Policy": "same-origin",
  "Cross-Origin-Resource-Policy": "same-origin",
  "X-Content-Type-Options": "nosniff",
  "Referrer-Policy": "no-referrer",
  "Cache-Control": "no-store",
};

/** Any port, since a tunnel may bring the page to another. No DNS record can point these names elsewhere. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

/**
 * Lets in only the page itself. The token travels in each address and never in a cookie, which
 * browsers would also send to every other server on this machine.
 */
export class Guard {
  readonly token = newSecret();
  private ticket: string | undefined;

  /** Good for one visit. Other users can read a browser's command line, so that never holds the token. */
  newTicket(): string {
    this.ticket = newSecret();
    return this.ticket;
  }

  readonly middleware: MiddlewareHandler = async (context, next) => {
    const { req } = context;
    for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
    const [host = "", origin] = [req.header("host"), req.header("origin")];
    if (!LOOPBACK_HOST.test(host)) return context.text("Coppice answers only as 127.0.0.1 or localhost.\n", 403);
    if (origin !== undefined && origin !== `http://${host}`)
      return context.text("Coppice answers only its own page.\n", 403);
    if (req.path === "/" && this.ticket !== undefined && isSecret(req.query("ticket"), this.ticket)) {
      this.ticket = undefined;
      return context.redirect(`/?token=${this.token}`);
    }
    if (isSecret(req.query("token"), this.token)) return next();
    return context.text("This address lacks the token. Open the one that `coppice ui` printed.\n", 401);
  };
}

function newSecret(): string {
  return randomBytes(24).toString("base64url");
}

function isSecret(given: string | undefined, secret: string): boolean {
  return timingSafeEqual(hash("sha256", given ?? "", "buffer"), hash("sha256", secret, "buffer"));
}
