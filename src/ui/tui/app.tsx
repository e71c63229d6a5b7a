import { Box, useInput } from "ink";
import type { ReactNode } from "react";
import { hintBar, statusLine, tabBar, titleBar } from "./bars.ts";
import { keyNames } from "./keys.ts";
import { DetailPanel, FormPanel, fieldLines, HelpPanel, ListPanel } from "./panels.tsx";
import { inside, Rows, type Size } from "./parts.tsx";
import type { Session } from "./session.ts";
import { type Line, span, wrap } from "./text.ts";

const SMALLEST: Size = { width: 40, height: 14 };
const SIDE_BY_SIDE_FROM = 150;
/** A border above and below, and the column titles. */
const LIST_CHROME = 3;
const FEWEST_LIST_ROWS = 4;
const MOST_STATUS_ROWS = 3;

function Body({ session, size }: { session: Session; size: Size }): ReactNode {
  const { list, form } = session;
  const { width, height } = size;
  const second = (at: Size): ReactNode =>
    form?.spec.notes ? <FormPanel form={form} size={at} /> : <DetailPanel list={list} size={at} />;
  const wide = width >= SIDE_BY_SIDE_FROM;
  session.pageRows = inside(size).height - 1;
  if (session.helpTop !== undefined) return <HelpPanel session={session} size={size} />;
  if (session.paneOnly || (form?.spec.notes && !wide)) return second(size);
  if (list.items.length === 0) return <ListPanel list={list} size={size} />;

  const wanted = Math.max(list.items.length, FEWEST_LIST_ROWS) + LIST_CHROME;
  const first = wide
    ? { width: Math.floor(width * 0.52), height }
    : { width, height: Math.min(wanted, Math.ceil(height * 0.58)) };
  session.pageRows = first.height - LIST_CHROME;
  return (
    <Box flexDirection={wide ? "row" : "column"}>
      <ListPanel list={list} size={first} />
      {second(wide ? { width: width - first.width, height } : { width, height: height - first.height })}
    </Box>
  );
}

interface AppProps {
  session: Session;
  size: Size;
  onKeys(keys: string[]): void;
}

export function App({ session, size, onKeys }: AppProps): ReactNode {
  useInput((input, key) => onKeys(keyNames(input, key)));
  const { width, height } = size;
  if (width < SMALLEST.width || height < SMALLEST.height) {
    const plea = `Enlarge the terminal to ${SMALLEST.width}×${SMALLEST.height}, or quit with q.`;
    return (
      <Box flexDirection="column">
        <Rows lines={wrap([plea], width)} width={width} />
      </Box>
    );
  }
  const { form } = session;
  const banner = session.options.banner?.();
  const top: Line[] = [titleBar(session, width), tabBar(session, width)];
  if (banner) top.push([span("amber", banner)]);
  const progress = session.progressText(width);
  if (progress) top.push([span("accent", progress)]);
  const status =
    form && !form.spec.notes ? fieldLines(form, width) : wrap(statusLine(session), width).slice(0, MOST_STATUS_ROWS);
  const bottom = [...status, hintBar(session, width)];
  return (
    <Box flexDirection="column" width={width} height={height}>
      <Rows lines={top} width={width} />
      <Body session={session} size={{ width, height: height - top.length - bottom.length }} />
      <Rows lines={bottom} width={width} />
    </Box>
  );
}
