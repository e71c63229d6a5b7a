const [PAPER, INK] = ["#14181f", "#e4e8ef"];
const COLOURS = { 31: "#ff6b70", 32: "#4cc47f", 33: "#f0b73e", 36: "#5cc8e6" };

function afterCode(style, code) {
  if (code === 0) return {};
  if (code === 1) return { ...style, bold: true };
  if (code === 2) return { ...style, dim: true };
  if (code === 22) return { ...style, bold: false, dim: false };
  if (code === 7 || code === 27) return { ...style, inverse: code === 7 };
  return code >= 30 && code <= 39 ? { ...style, colour: COLOURS[code] } : style;
}

/** A screen as `tmux capture-pane -e` gives it, as a page. It knows the few styles that the TUI uses. */
export function terminalHtml(screen) {
  const [first, ...styled] = screen.trimEnd().split("\u001b[");
  let style = {};
  const spans = [`m${first}`, ...styled].map((part) => {
    const end = part.indexOf("m");
    style = part.slice(0, end).split(";").map(Number).reduce(afterCode, style);
    const colour = style.dim ? "#8490a3" : (style.colour ?? INK);
    const paint = style.inverse ? `color:${PAPER};background:${colour}` : `color:${colour}`;
    const text = part
      .slice(end + 1)
      .replaceAll("&", "&amp;")
      .replaceAll("<", "&lt;");
    return `<span style="${paint};font-weight:${style.bold ? 700 : 400}">${text}</span>`;
  });
  const look = `display:inline-block;margin:0;padding:14px;background:${PAPER};font:15px/18px 'DejaVu Sans Mono'`;
  return `<pre style="${look}">${spans.join("")}</pre>`;
}
