// The first half of a snapshot: one `stat` of every path, which marks what has to be read.
import ignore, { type Ignore } from "ignore";
import { decodeLoosely } from "../base/text.ts";
import type { Disk, DiskStat } from "./disk.ts";
import type { Entry, Written } from "./format.ts";
import { IGNORE_FILE, MAX_PATH_BYTES, SizeCheck } from "./limits.ts";

const MAX_RULES_BYTES = 1024 * 1024;
/** Looks at the clock, which would otherwise cost a share of a scan. */
const PATHS_BETWEEN_LOOKS = 64;

export function kindOf({ mode }: Pick<DiskStat, "mode">): Entry["kind"] | undefined {
  const type = mode & 0o170000;
  if (type === 0o100000) return "file";
  if (type === 0o040000) return "folder";
  return type === 0o120000 ? "link" : undefined;
}

/** What is known of one path from the snapshot before. */
export class Seen implements DiskStat {
  mode = 0;
  size = 0;
  ino = 0;
  /** NaN while the path may still change without its `stat` changing. */
  ctimeMs = Number.NaN;
  /** Whether it, or anything below it, has to be stored again. */
  changed = true;
  /** Absent for a path that is left out. */
  entry: Entry | undefined;
  problem: string | undefined;
  chunks: readonly string[] | undefined;
  /** A folder's, sorted by name and without the ignored ones. */
  children: Seen[] | undefined;
  written: Written | undefined;

  constructor(
    readonly name: string,
    readonly path: string,
  ) {}

  /** `clockMs` is the disk's time from before the path's content is read. */
  note(stat: DiskStat, clockMs: number): void {
    this.mode = stat.mode;
    this.size = stat.size;
    this.ino = stat.ino;
    // A path changed in this very tick could be changed again within it, and look the same.
    this.ctimeMs = stat.ctimeMs < clockMs ? stat.ctimeMs : Number.NaN;
  }

  matches(stat: DiskStat): boolean {
    return stat.ctimeMs === this.ctimeMs && stat.size === this.size && stat.mode === this.mode && stat.ino === this.ino;
  }
}

/** Why a path cannot be kept. Any other fault, such as a failing disk, fails the snapshot. */
export function problemOf(error: unknown): string {
  const { code } = error as NodeJS.ErrnoException;
  if (code === "EACCES" || code === "EPERM") return "it cannot be read";
  if (code === "ENAMETOOLONG") return "its path is too long";
  if (["ENOENT", "ENOTDIR", "ELOOP", "EISDIR", "EINVAL", "ESPIPE", "ENXIO"].includes(code ?? "")) {
    return "it changed while it was being read";
  }
  throw error;
}

export class Scanner {
  /** The files that were left out as credentials. */
  readonly withheld: string[] = [];
  private rulesText = "";
  private rules: Ignore | undefined;
  private rulesChanged = false;
  private clockMs = 0;
  private visited = 0;
  private size = new SizeCheck();

  constructor(
    private readonly disk: Disk,
    readonly root: Seen,
    private readonly patterns: readonly string[],
    private readonly isCredential?: (path: string) => boolean,
  ) {}

  relative(seen: Seen): string {
    return seen.path.slice(this.root.path.length + 1);
  }

  /** Yields when the disk asks for a pause. */
  *scan(clockMs: number): Generator<void> {
    this.clockMs = clockMs;
    this.size = new SizeCheck(`${this.root.path}/`);
    this.readRules();
    this.visit(this.root);
    yield* this.visitChildren(this.root);
    this.rulesChanged = false;
  }

  private readRules(): void {
    const path = `${this.root.path}/${IGNORE_FILE}`;
    const stat = this.disk.stat(path);
    const readable = stat && kindOf(stat) === "file" && stat.mode & 0o400;
    const pieces = readable ? [...this.disk.read(path, Math.min(stat.size, MAX_RULES_BYTES), MAX_RULES_BYTES)] : [];
    const text = [...this.patterns, decodeLoosely(Buffer.concat(pieces))].join("\n");
    if (text === this.rulesText) return;
    this.rulesText = text;
    this.rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
    this.rulesChanged = true;
  }

  private *visitChildren(folder: Seen): Generator<void> {
    for (const child of folder.children ?? []) {
      if (++this.visited % PATHS_BETWEEN_LOOKS === 0 && this.disk.mustPause?.()) yield;
      if (child.path.length * 3 > MAX_PATH_BYTES && Buffer.byteLength(this.relative(child)) > MAX_PATH_BYTES) {
        this.leaveOut(child, "its path is too long");
      } else this.visit(child);
      if (child.children) yield* this.visitChildren(child);
      folder.changed ||= child.changed;
    }
  }

  private visit(seen: Seen): void {
    try {
      const stat = this.disk.stat(seen.path);
      if (!stat) {
        this.leaveOut(seen, undefined);
        return;
      }
      const kind = kindOf(stat);
      if (kind !== "folder" && this.withholds(seen)) {
        this.leaveOut(seen, undefined);
        return;
      }
      const same = seen.matches(stat);
      if (!same) {
        seen.note(stat, this.clockMs);
        seen.changed = true;
        seen.problem = kind ? undefined : "it is a FIFO, a socket or a device";
      }
      this.size.add(seen.path, kind === "file" ? stat.size : 0);
      if (kind !== "folder") {
        seen.children = undefined;
        return;
      }
      if (!same || this.rulesChanged || !seen.children) {
        seen.children = this.list(seen);
        seen.changed = true;
      }
    } catch (error) {
      if (seen === this.root) throw error;
      this.leaveOut(seen, problemOf(error));
    }
  }

  private withholds(seen: Seen): boolean {
    if (!this.isCredential) return false;
    const path = this.relative(seen);
    if (!this.isCredential(path) || this.rules?.test(path).unignored) return false;
    this.withheld.push(path);
    return true;
  }

  private leaveOut(seen: Seen, problem: string | undefined): void {
    Object.assign(seen, { mode: 0, ctimeMs: Number.NaN, changed: true, children: undefined, problem });
  }

  private list(folder: Seen): Seen[] {
    const known = new Map(folder.children?.map((child) => [child.name, child]));
    const names = this.disk.list(folder.path).sort();
    const children = names.map((name) => known.get(name) ?? new Seen(name, `${folder.path}/${name}`));
    return this.rules ? children.filter((child) => !this.ignores(child)) : children;
  }

  private ignores(seen: Seen): boolean {
    const path = this.relative(seen);
    const [asFile, asFolder] = [this.rules?.ignores(path) === true, this.rules?.ignores(`${path}/`) === true];
    if (asFile === asFolder) return asFile;
    return kindOf(this.disk.stat(seen.path) ?? seen) === "folder" ? asFolder : asFile;
  }
}
