import { messageOf } from "../../base/errors.ts";
import { textLines } from "./format.ts";
import { type Line, wrap } from "./text.ts";
import type { PaneContent, View } from "./view.ts";

const clamp = (value: number, most: number): number => Math.max(0, Math.min(value, most));

interface Detail extends PaneContent {
  /** The item and pane that it is about. */
  subject: string;
  version: unknown;
  wrapped?: { width: number; rows: Line[]; anchor: number };
}

/** A view with its cursor, search and scroll positions. Only the rows in the window are ever laid out. */
export class List<Item> {
  items: readonly Item[] = [];
  loaded = false;
  search = "";
  index = 0;
  pane = 0;
  /** The rows that were last drawn. */
  shown: readonly Item[] = [];
  private top = 0;
  private detail: Detail | undefined;
  /** Unset until the user scrolls, so that a pane stays at its anchor as it grows. */
  private detailTop: number | undefined;
  private drawnDetailTop = 0;

  constructor(readonly view: View<Item>) {}

  get selected(): Item | undefined {
    return this.items[this.index];
  }

  async reload(): Promise<void> {
    const all = await this.view.load(this.search !== "");
    if (!all) return;
    const words = this.search.toLowerCase().split(" ").filter(Boolean);
    const matches = (item: Item): boolean => {
      const text = this.view.text(item).toLowerCase();
      return words.every((word) => text.includes(word));
    };
    const selected = this.selected;
    this.items = words.length > 0 ? all.filter(matches) : all;
    this.loaded = true;
    this.move(0);
    if (selected !== undefined) this.select(this.view.id(selected));
  }

  select(id: string): void {
    const found = this.items.findIndex((item) => this.view.id(item) === id);
    if (found !== -1) this.index = found;
  }

  move(by: number): void {
    this.index = clamp(this.index + by, this.items.length - 1);
  }

  turnPane(by: number): void {
    this.pane = (this.pane + by + this.view.panes.length) % this.view.panes.length;
  }

  window(height: number): { rows: readonly Item[]; cursor: number } {
    const following = Math.max(Math.min(this.top, this.index), this.index - height + 1);
    this.top = clamp(following, this.items.length - height);
    this.shown = this.items.slice(this.top, this.top + height);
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
      const wrapped = detail.lines.map((line) => wrap(line, width));
      detail.wrapped = { width, rows: wrapped.flat(), anchor: wrapped.slice(0, detail.anchor ?? 0).flat().length };
    }
    const { rows, anchor } = detail.wrapped;
    const top = clamp(this.detailTop ?? anchor, rows.length - height);
    this.drawnDetailTop = top;
    return { rows: rows.slice(top, top + height), top, total: rows.length };
  }
}
