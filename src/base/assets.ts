import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

function findPackageRoot(): string {
  let folder = dirname(fileURLToPath(import.meta.url));
  while (!existsSync(join(folder, "fixtures")) && folder !== dirname(folder)) folder = dirname(folder);
  return folder;
}

const packageRoot = findPackageRoot();

/** A file that ships with the product, under `fixtures` or `dist`, wherever that was installed or unpacked. */
export const assetPath = (...parts: string[]): string => join(packageRoot, ...parts);
