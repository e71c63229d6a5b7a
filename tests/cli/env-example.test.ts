import { readFileSync } from "node:fs";
import { globSync } from "tinyglobby";
import { expect, test } from "vitest";

const READ = /process\.env\.([A-Z_]+)|\.env\("([A-Z_]+)"\)|"([A-Z]+_(?:API_KEY|BASE_URL))"/g;
const OF_THE_SYSTEM = [
  "CONDA_DEFAULT_ENV",
  "CONDA_PREFIX",
  "RUSTUP_HOME",
  "VIRTUAL_ENV",
  "HOME",
  "NODE_ENV",
  "PATH",
  "PYTHONPATH",
  "TERM",
  "XDG_CONFIG_HOME",
];

test(".env.example names every variable that the product reads", () => {
  const source = globSync("src/**").map((path) => readFileSync(path, "utf8"));
  const read = [...source.join("\n").matchAll(READ)].map((match) => match.slice(1).join(""));
  const example = readFileSync(".env.example", "utf8");

  expect(read).toContain("ANTHROPIC_API_KEY");
  expect(read.filter((name) => !OF_THE_SYSTEM.includes(name) && !example.includes(`# ${name}=`))).toEqual([]);
});
