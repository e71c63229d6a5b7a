import type { Run } from "../../store/records.ts";
import type { Line } from "./text.ts";

export interface Column<Item> {
  title: string;
  /** Columns without a width share what is left. */
  width?: number;
  /** Hidden in a list narrower than this. */
  from?: number;
  cell(item: Item): Line;
}

export interface PaneContent {
  /** A function, for what is drawn to the pane's width. */
  lines: Line[] | ((width: number) => Line[]);
  /** The line to open at. */
  anchor?: number;
}

export interface Pane<Item> {
  title: string;
  load(item: Item): Promise<PaneContent>;
}

/** What the action keys work on while an item is selected. */
export interface Target {
  run?: Run;
  branch?: string;
  checkpoint?: string;
  worker?: string;
}

/** One screen: a list, and panes about its selected item. */
export interface View<Item> {
  title(): string;
  empty: string;
  /** The keys worth showing here, each with what it does. */
  hints: Record<string, string>;
  /** With one item, its panes take the whole screen. */
  listsOnlySeveral?: true;
  columns: Column<Item>[];
  panes: Pane<Item>[];
  /** Called at every poll, so it reads only what changed. With `words`, folded items are wanted too. Nothing means not yet. */
  load?(words: readonly string[]): Promise<readonly Item[] | undefined>;
  /** In place of `load` and `text`, for a list that the database searches and pages. */
  page?(query: { offset: number; limit: number; words: string[] }): Promise<{ items: Item[]; total: number }>;
  id(item: Item): string;
  /** The panes are read again when this changes. */
  version(item: Item): unknown;
  /** What `/` looks in. */
  text?(item: Item): string;
  target(item: Item): Target;
  open?(item: Item): Promise<void>;
  /** Lists the tasks that the item met. */
  openTasks?(item: Item): Promise<void>;
  fold?(item: Item): void;
  /** Unfolds whatever hides the item. */
  reveal?(id: string): void;
}
