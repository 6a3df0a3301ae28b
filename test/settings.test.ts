import { expect, test } from "vitest";
import { loadConfig } from "../src/core/config.js";
import { toBytePath } from "../src/core/paths.js";
import { loadCoverage } from "../src/files/coverage.js";
import { scratchFolder } from "./support/sandbox.js";

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const latin1 = (text) => Buffer.from(text, "latin1");

async function read(files) {
  const folder = scratchFolder();
  folder.write(files);
  const config = await loadConfig(folder.path);
  return { config, coverage: await loadCoverage(toBytePath(folder.path), config) };
}

test("coppice.toml means the same with a byte-order mark, CRLF, tabs and accents", async () => {
  const lines = [
    "\ufeff# café",
    '\tcaches\t= [ "généré/" , ]  ',
    'setup = """',
    "a",
    'b"""',
    "[ store ]",
    "keep-days=3",
  ];
  const { config } = await read({ "coppice.toml": lines.join("\r\n") });
  expect(config).toMatchObject({ caches: ["généré/"], setup: "a\nb", store: { keepDays: 3, budgetMib: 5120 } });
});

test.each([
  ["\ufeffkey.pem \r\n", "app/key.pem"],
  ["other\rkey.pem\r", "key.pem"],
  [latin1("# für alle\nkey.pem"), "key.pem"],
  ["voilà", "voilà"],
  ["clé".normalize("NFD"), "clé"],
  ["clé", "clé".normalize("NFD")],
  ["./config/key.pem", "config/key.pem"],
  [".\\config\\*.pem", "config/key.pem"],
  ["\\#key\\[1\\]", "#key[1]"],
])(".worktreeinclude with %j lists %s", async (list, path) => {
  const { coverage } = await read({ ".worktreeinclude": list });
  expect([path, "config/other.txt"].map((file) => coverage.isListed(toBytePath(file)))).toEqual([true, false]);
});

test.each([
  ["coppice.toml", latin1('caches = ["généré/"]'), '"caches" is not saved as UTF-8'],
  ["coppice.toml", utf16("caches = []"), "line 1"],
  ["coppice.toml", "#".repeat(300_000), "is over 256 KiB"],
  [".worktreeinclude", latin1("a\nclé"), "line 2: it is not UTF-8"],
  [".worktreeinclude", utf16("key.pem"), "line 1: it is not UTF-8"],
])("a %s that cannot be read as it was meant is refused (%#)", async (name, content, cause) => {
  await expect(read({ [name]: content })).rejects.toMatchObject({
    code: "bad-config",
    message: expect.stringMatching(`${name}.*${cause}`),
  });
});
