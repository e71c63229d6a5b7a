import { execFileSync } from "node:child_process";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { hasProgram, needs } from "./needs.ts";

/** Gives a function that opens a file in Chromium. The test fails if the page asks for anything else, or logs an error. */
export function pageOpener() {
  let launched: ReturnType<typeof chromium.launch> | undefined;
  afterAll(async () => (await launched)?.close());

  return async (context, path) => {
    needs(context, hasProgram("chromium"), "Chromium");
    launched ??= chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
    const page = await (await launched).newPage({ offline: true });
    const url = pathToFileURL(path).href;
    const requests = [];
    const errors = [];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    // A request or a script that the page's policy blocks shows up here.
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    onTestFinished(async () => {
      await page.close();
      expect({ requests, errors }).toEqual({ requests: [url], errors: [] });
    });
    await page.goto(url);
    return page;
  };
}

export const HOSTILE_HTML = `</script><img src="x.png" onerror="document.title='hit'"><b id="planted">&amp;</b>`;
