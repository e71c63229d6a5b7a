import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { raw } from "hono/html";
import { assetPath } from "../../base/assets.ts";
import { OUR_PAGE, writeOutput } from "../../base/output.ts";
import { html, type Markup } from "./markup.ts";

export const pageAsset = (name: string): string => readFileSync(assetPath("dist", "pages", name), "utf8");

/** A whole page. Its policy has the browser refuse every request, and every script but `script`. */
export function htmlDocument(title: string, body: Markup, script?: string): string {
  const scripts = script ? `'sha256-${createHash("sha256").update(script).digest("base64")}'` : "'none'";
  const policy = `default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src ${scripts}`;
  return String(html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title}</title>
<style>${raw(pageAsset("style.css"))}</style>
</head>
<body>${body}${script && html`<script>${raw(script)}</script>`}</body>
</html>
`);
}

export const writePage = (path: string, page: string): void => writeOutput(path, page, { replaces: OUR_PAGE });
