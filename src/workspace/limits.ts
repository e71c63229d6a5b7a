import { InputError } from "../base/errors.ts";

const MAX_ENTRIES = 1_000_000;
const MAX_GIB = 16;

/** Leaves room, under Linux's 4,096, for the folder that a tree is restored into. */
export const MAX_PATH_BYTES = 3_500;

export const IGNORE_FILE = ".meta-harnessignore";

/** Counts a walk over a folder or a tree, and ends one that is past the limits before any content is read. */
export class SizeCheck {
  private entries = 0;
  private bytes = 0;

  /** `prefix` starts every path, and is left out of the message. */
  constructor(private readonly prefix = "") {}

  add(path: string, bytes: number): void {
    this.entries += 1;
    this.bytes += bytes;
    if (this.entries <= MAX_ENTRIES && this.bytes <= MAX_GIB * 2 ** 30) return;
    const limit = this.entries > MAX_ENTRIES ? `${MAX_ENTRIES} files and folders` : `${MAX_GIB} GiB`;
    const at = path.slice(this.prefix.length);
    throw new InputError(
      "workspace_too_large",
      `The workspace holds more than ${limit}, reached at ${at}. List what need not be kept in ${IGNORE_FILE}.`,
    );
  }
}
