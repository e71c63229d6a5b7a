import { Box, Text, type TextProps } from "ink";
import { memo, type ReactNode } from "react";
import { type Line, type Span, span, type Tone, toWidth, widthOf } from "./text.ts";

const COLOURS: Record<Tone, TextProps> = {
  plain: {},
  strong: { bold: true },
  faint: { dimColor: true },
  accent: { color: "cyan" },
  good: { color: "green" },
  amber: { color: "yellow" },
  bad: { color: "red" },
  badge: { color: "cyan", inverse: true },
  alert: { color: "yellow", inverse: true, bold: true },
};

const styleOf = (tone: Tone): TextProps => ({ ...COLOURS[tone], ...(process.env.NO_COLOR && { color: undefined }) });

/** Ink's time goes by the character. One space stays, because an empty text takes no row. */
function unpadded(spans: Span[]): Span[] {
  const last = spans.at(-1);
  return last?.text.startsWith(" ") && last.text.trim() === "" ? spans.with(-1, span("plain", " ")) : spans;
}

interface RowProps {
  line: Line;
  width: number;
}

const Row = memo(
  ({ line, width }: RowProps) => (
    <Text>
      {unpadded(toWidth(line, width)).map(({ text, tone }, index) =>
        tone === "plain" ? (
          text
        ) : (
          <Text key={index} {...styleOf(tone)}>
            {text}
          </Text>
        ),
      )}
    </Text>
  ),
  (before, after) => before.width === after.width && JSON.stringify(before.line) === JSON.stringify(after.line),
);

export function Rows({ lines, width }: { lines: Line[]; width: number }): ReactNode {
  return lines.map((line, index) => <Row key={index} line={line} width={width} />);
}

export interface Size {
  width: number;
  height: number;
}

/** The cells inside a panel's border. */
export const inside = ({ width, height }: Size): Size => ({ width: width - 4, height: height - 2 });

interface PanelProps {
  size: Size;
  title: Line;
  /** Shown at the right of the title. */
  aside?: string;
  lines: Line[];
}

export function Panel({ size, title, aside, lines }: PanelProps): ReactNode {
  const end = aside ? ` ${aside} ─╮` : "─╮";
  const room = size.width - end.length - 4;
  const shown = widthOf(title) > room ? toWidth(title, room) : title;
  const rule = "─".repeat(Math.max(0, room - widthOf(shown)));
  return (
    <Box flexDirection="column" width={size.width} height={size.height}>
      <Row line={[span("faint", "╭─ "), ...shown, span("faint", ` ${rule}${end}`)]} width={size.width} />
      <Box
        flexDirection="column"
        height={size.height - 1}
        paddingX={1}
        borderStyle="round"
        borderTop={false}
        borderDimColor
      >
        <Rows lines={lines.slice(0, inside(size).height)} width={inside(size).width} />
      </Box>
    </Box>
  );
}
