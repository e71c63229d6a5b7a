import { messageOf } from "../../base/errors.ts";
import { textLines } from "./format.ts";
import { type Line, wrap } from "./text.ts";
import type { PaneContent, View } from "./view.ts";

/** Half of it is more than a screen shows. */
const ROWS_AROUND = 300;

const clamp = (value: number, most: number): number => Math.max(0, Math.min(value, most));

interface Detail extends PaneContent {
  /** The item and pane that it is about. */
  subject: string;
  version: unknown;
  wrapped?: { width: number; rows: Line[]; anchor: number };
}

/** A view with its cursor, search and scroll positions. Only the rows in the window are ever laid out. */
export class List<Item> {
  /** The rows that are held: all of them, or for a paged view those around the cursor. */
  items: readonly Item[] = [];
  total = 0;
  loaded = false;
  search = "";
  index = 0;
  pane = 0;
  /** The rows that were last drawn. */
  shown: readonly Item[] = [];
  /** The index of `items[0]`. */
  private first = 0;
  private readings = 0;
  private top = 0;
  private detail: Detail | undefined;
  /** Unset until the user scrolls, so that a pane stays at its anchor as it grows. */
  private detailTop: number | undefined;
  private drawnDetailTop = 0;

  constructor(readonly view: View<Item>) {}

  get selected(): Item | undefined {
    return this.items[this.index - this.first];
  }

  async reload(): Promise<void> {
    const reading = ++this.readings;
    const read = await this.read(this.search.split(" ").filter(Boolean));
    // Keys may have asked for another page meanwhile.
    if (!read || (this.view.page && reading !== this.readings)) return;
    const selected = this.selected;
    ({ items: this.items, first: this.first, total: this.total } = read);
    this.loaded = true;
    this.index = clamp(this.index, this.total - 1);
    if (selected !== undefined) this.select(this.view.id(selected));
    if (this.first > 0 && this.selected === undefined) await this.reload();
  }

  private async read(words: string[]): Promise<{ items: readonly Item[]; first: number; total: number } | undefined> {
    if (this.view.page) {
      const first = Math.max(0, this.index - ROWS_AROUND);
      return { first, ...(await this.view.page({ offset: first, limit: 2 * ROWS_AROUND, words })) };
    }
    const all = await this.view.load?.(words);
    const matches = (item: Item): boolean => {
      const text = this.view.text?.(item).toLowerCase() ?? "";
      return words.every((word) => text.includes(word.toLowerCase()));
    };
    const items = words.length > 0 ? all?.filter(matches) : all;
    return items && { items, first: 0, total: items.length };
  }

  select(id: string): void {
    const found = this.items.findIndex((item) => this.view.id(item) === id);
    if (found !== -1) this.index = this.first + found;
  }

  /** Reads the next page when the cursor nears the edge of those that are held. */
  async move(by: number): Promise<void> {
    this.index = clamp(this.index + by, this.total - 1);
    const [from, to] = [Math.max(0, this.index - ROWS_AROUND / 2), Math.min(this.total, this.index + ROWS_AROUND / 2)];
    if (from < this.first || to > this.first + this.items.length) await this.reload();
  }

  turnPane(by: number): void {
    this.pane = (this.pane + by + this.view.panes.length) % this.view.panes.length;
  }

  window(height: number): { rows: readonly Item[]; cursor: number } {
    const following = Math.max(Math.min(this.top, this.index), this.index - height + 1);
    this.top = clamp(following, this.total - height);
    this.shown = this.items.slice(Math.max(0, this.top - this.first), this.top - this.first + height);
    return { rows: this.shown, cursor: this.index - this.top };
  }

  private subject(): string | undefined {
    return this.selected === undefined ? undefined : `${this.pane} ${this.view.id(this.selected)}`;
  }

  async loadDetail(): Promise<void> {
    const [item, subject, pane] = [this.selected, this.subject(), this.view.panes[this.pane]];
    if (item === undefined || subject === undefined || !pane) {
      this.detail = undefined;
      return;
    }
    const version = this.view.version(item);
    if (this.detail?.subject === subject && this.detail.version === version) return;
    const content = await pane.load(item).then(
      (loaded) => ({ ...loaded, version }),
      // With no version to match, the next poll tries again.
      (error) => ({ lines: textLines(messageOf(error), "bad"), version: Number.NaN }),
    );
    if (subject !== this.subject()) return;
    if (subject !== this.detail?.subject) this.detailTop = undefined;
    this.detail = { ...content, subject };
  }

  scrollDetail(by: number): void {
    this.drawnDetailTop = clamp(this.drawnDetailTop + by, this.detail?.wrapped?.rows.length ?? 0);
    this.detailTop = this.drawnDetailTop;
  }

  detailWindow(width: number, height: number): { rows: Line[]; top: number; total: number } {
    const { detail } = this;
    if (!detail) return { rows: [], top: 0, total: 0 };
    if (detail.wrapped?.width !== width) {
      const wrapped = (typeof detail.lines === "function" ? detail.lines(width) : detail.lines).map((line) =>
        wrap(line, width),
      );
      detail.wrapped = { width, rows: wrapped.flat(), anchor: wrapped.slice(0, detail.anchor ?? 0).flat().length };
    }
    const { rows, anchor } = detail.wrapped;
    const top = clamp(this.detailTop ?? anchor, rows.length - height);
    this.drawnDetailTop = top;
    return { rows: rows.slice(top, top + height), top, total: rows.length };
  }
}
