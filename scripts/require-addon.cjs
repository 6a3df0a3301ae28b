// Stands in for the general addon loader of fs-native-extensions, which takes 15 ms to start.
const { existsSync } = require("node:fs");
const { join } = require("node:path");

const NAME = "fs-native-extensions";

module.exports = () => {
  const prebuild = join(NAME, "prebuilds", `${process.platform}-${process.arch}`, `${NAME}.node`);
  const found = require.resolve
    .paths(NAME)
    .map((folder) => join(folder, prebuild))
    .find(existsSync);
  if (found === undefined) throw new Error(`${prebuild} is not installed.`);
  const addon = { exports: {} };
  process.dlopen(addon, found);
  return addon.exports;
};
