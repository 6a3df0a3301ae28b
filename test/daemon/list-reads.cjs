// Preloaded into the command line: says on standard error which of its bundles it reads, and if it loads node:crypto.
const fs = require("node:fs");
const { basename } = require("node:path");

const { readFileSync } = fs;
fs.readFileSync = (path, ...rest) => {
  if (/\/dist\/.*\.cjs$/.test(path)) fs.writeSync(2, `${basename(path)}\n`);
  return readFileSync(path, ...rest);
};

process.on("exit", () => process.moduleLoadList.includes("NativeModule crypto") && fs.writeSync(2, "node:crypto\n"));
