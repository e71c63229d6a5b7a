import { html as escapedHtml } from "hono/html";
import type { HtmlEscapedString } from "hono/utils/html";
import { asText } from "../output.ts";

export type Markup = HtmlEscapedString;
type Content = Markup | string | number | false | null | undefined | readonly Content[];

function defused(content: Content): unknown {
  if (Array.isArray(content)) return content.map(defused);
  return typeof content === "string" ? asText(content) : content;
}

/** A template in which every string is text: tags are escaped, and control characters spelled out. */
export const html = (strings: TemplateStringsArray, ...contents: Content[]): Markup =>
  escapedHtml(strings, ...contents.map(defused)) as Markup;

export const htmlTable = (header: readonly string[], rows: readonly (readonly Content[])[], look = ""): Markup => html`
  <div class="scroll ${look}"><table>
    <thead><tr>${header.map((title) => html`<th scope="col">${title}</th>`)}</tr></thead>
    <tbody>${rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</tbody>
  </table></div>`;
