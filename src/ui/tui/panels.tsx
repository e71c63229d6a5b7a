import type { ReactNode } from "react";
import type { Form } from "./form.ts";
import { textLines } from "./format.ts";
import { BINDINGS } from "./keys.ts";
import type { List } from "./list.ts";
import { inside, Panel, type Size } from "./parts.tsx";
import type { Session } from "./session.ts";
import { type Line, span, toWidth, widthOf, wrap } from "./text.ts";

const GAP = 2;
const HELP_LABEL_WIDTH = 17;

function tableLines<Item>(list: List<Item>, { width, height }: Size): Line[] {
  const columns = list.view.columns.filter(({ from = 0 }) => width >= from);
  const fixed = columns.reduce((sum, column) => sum + (column.width ?? 0) + GAP, 0);
  const flexible = Math.floor((width - fixed) / columns.filter((column) => !column.width).length);
  const join = (cells: Line[]): Line =>
    cells.flatMap((cell, index) => [
      index > 0 ? " ".repeat(GAP) : "",
      ...toWidth(cell, columns[index]?.width ?? Math.max(flexible, 8)),
    ]);
  const { rows, cursor } = list.window(height - 1);
  const body = rows.map((item, row): Line => {
    const [first = [], ...rest] = columns.map((column) => column.cell(item));
    if (row !== cursor) return ["  ", ...join([first, ...rest])];
    const highlighted = toWidth(first, columns[0]?.width ?? Math.max(flexible, 8)).map(({ text }) =>
      span("badge", text),
    );
    return [span("badge", "› "), ...join([highlighted, ...rest])];
  });
  return [["  ", ...join(columns.map(({ title }) => [span("faint", title)]))], ...body];
}

export function ListPanel({ list, size }: { list: List<unknown>; size: Size }): ReactNode {
  const { view, items, search } = list;
  const title: Line = [span("strong", view.title()), span("amber", search && ` /${search}`)];
  if (items.length > 0) {
    const aside = `${list.index + 1} of ${list.total}`;
    return <Panel size={size} title={title} aside={aside} lines={tableLines(list, inside(size))} />;
  }
  const why = !list.loaded ? "Reading…" : search ? "Nothing matches. Esc clears the search." : view.empty;
  return <Panel size={size} title={title} lines={textLines(why).flatMap((line) => wrap(line, inside(size).width))} />;
}

export function DetailPanel({ list, size }: { list: List<unknown>; size: Size }): ReactNode {
  const { width, height } = inside(size);
  const { rows, top, total } = list.detailWindow(width, height);
  const title = list.view.panes.flatMap((pane, index) => [
    span("faint", index > 0 ? " │ " : ""),
    span(index === list.pane ? "strong" : "faint", index === list.pane ? `[${pane.title}]` : pane.title),
  ]);
  const aside = total > height ? `J/K ${top + rows.length}/${total}` : undefined;
  return <Panel size={size} title={title} aside={aside} lines={rows} />;
}

/** The fields, each scrolled so that its cursor shows. */
export function fieldLines(form: Form, width: number): Line[] {
  return form.fields.map(({ label, characters }, row) => {
    const prompt = span("accent", `${label} › `);
    if (row !== form.row) return [prompt, characters.join("")];
    const room = width - widthOf([prompt]) - 3;
    let before = characters.slice(Math.max(0, form.cursor - room), form.cursor);
    while (before.length > 0 && widthOf([before.join("")]) > room) before = before.slice(1);
    const [under = " ", ...after] = characters.slice(form.cursor);
    return [prompt, before.join(""), span("badge", under), after.join("")];
  });
}

export function FormPanel({ form, size }: { form: Form; size: Size }): ReactNode {
  const { width, height } = inside(size);
  const below = [...(form.problem ? textLines(form.problem, "bad") : []), ...(form.spec.notes ?? [])];
  const lines = [...fieldLines(form, width), ...below.slice(0, height).flatMap((line) => wrap(line, width))];
  return <Panel size={size} title={[span("alert", ` ${form.spec.title} `)]} lines={lines} />;
}

export function HelpPanel({ session, size }: { session: Session; size: Size }): ReactNode {
  const lines = BINDINGS.map(({ label, help }): Line => [span("accent", label.padEnd(HELP_LABEL_WIDTH)), help]);
  session.helpTop = Math.max(0, Math.min(session.helpTop ?? 0, lines.length - inside(size).height));
  return <Panel size={size} title={[span("strong", "Keys")]} lines={lines.slice(session.helpTop)} />;
}
