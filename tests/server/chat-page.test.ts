import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { build } from "esbuild";
import { chromium } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { eventually, project } from "../support/cli.ts";
import { hasProgram, needs } from "../support/needs.ts";
import { caller, serveIn, TOKEN } from "./support.ts";

const EXAMPLE = resolve(import.meta.dirname, "../../examples/chat");
const words = (count, stem) => Array.from({ length: count }, (_, index) => `${stem}${index}`).join(" ");

/** The example's app, with a model that stops after the word "wait" for as long as there is a file `hold`. */
function heldApp() {
  const { graphs, auth } = JSON.parse(readFileSync(join(EXAMPLE, "langgraph.json"), "utf8"));
  const inExample = (path) => JSON.stringify(join(EXAMPLE, path));
  const [file, name] = graphs.chat.split(":");
  return {
    "langgraph.json": `{"graphs": {"chat": "held.mjs:${name}"}, "auth": {"path": ${inExample(auth.path)}}}`,
    "held.mjs": `
      import { existsSync } from "node:fs";
      import { setTimeout as sleep } from "node:timers/promises";
      import { EchoModel } from ${inExample("model.ts")};
      export * from ${inExample(file)};
      const reply = EchoModel.prototype._streamResponseChunks;
      EchoModel.prototype._streamResponseChunks = async function* (...given) {
        let last;
        for await (const chunk of reply.apply(this, given)) {
          while (last === "wait " && existsSync("hold")) await sleep(20);
          last = chunk.text;
          yield chunk;
        }
      };`,
  };
}

/** The example's page on an origin of its own. `api.url` takes the place of the default URL. */
async function pageServer(api) {
  const built = await build({ entryPoints: [join(EXAMPLE, "page.tsx")], bundle: true, format: "esm", write: false });
  const server = createServer(({ url }, response) => {
    response.setHeader("content-type", url === "/page.js" ? "text/javascript" : "text/html");
    const script = built.outputFiles[0].text.replace("http://127.0.0.1:8765", api.url);
    response.end(url === "/page.js" ? script : readFileSync(join(EXAMPLE, "index.html")));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test("the chat example streams, asks for approval, branches, and outlives a reload and a killed worker", async (context) => {
  needs(context, hasProgram("chromium"), "Chromium");
  const home = project({ files: heldApp(), env: { META_HARNESS_TOKEN: TOKEN, META_HARNESS_CHAOS: "1" } });
  const api = { url: "" };
  const origin = await pageServer(api);
  const flags = ["--port", "0", "--allow-origin", origin, "--no-worker"];
  api.url = (await serveIn(home, ...flags)).url;
  for (const name of ["a", "b"]) home.cli("worker", "--worker-id", name, "--lease-ttl", "3");
  const rest = caller(api.url);
  await eventually(async () => (await rest("/health")).workers === 2);

  const browser = await chromium.launch({
    executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(90_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  const shown = () => page.locator('article p, [role="alert"]').allTextContents();
  const comesTo = (messages) => expect.poll(shown, { timeout: 90_000 }).toEqual(messages);
  const click = (name) => page.getByRole("button", { name }).first().click();
  const settlesOn = async (messages) => {
    await comesTo(messages);
    await page.waitForSelector('[aria-busy="false"]');
    expect(await shown()).toEqual(messages);
  };
  async function say(text) {
    await page.getByRole("textbox", { name: "Send" }).fill(text);
    await click("Send");
  }
  const hold = () => writeFileSync(join(home.folder, "hold"), "");
  const release = () => rmSync(join(home.folder, "hold"));
  const untilHeld = (text) => [text, `You said: ${text.replace(/(?<=wait ).*/, "")}`];
  await page.goto(origin);

  const reloaded = `${words(20, "r")} wait ${words(20, "s")}`;
  hold();
  await say(reloaded);
  await comesTo(untilHeld(reloaded));
  await page.reload();
  await comesTo(untilHeld(reloaded));
  release();
  const chat = [reloaded, `You said: ${reloaded}`];
  await settlesOn(chat);

  await say("email hello");
  await page.getByText("Allow send_email to send “hello”?").waitFor();
  await page.reload();
  await click("Approve");
  const approved = [
    "email hello",
    'Calls send_email with {"text":"hello"}',
    'Sent "hello"',
    'The tool said: Sent "hello"',
  ];
  await settlesOn([...chat, ...approved]);

  await page.getByRole("button", { name: "Edit" }).last().click();
  await page.getByRole("textbox", { name: "Save" }).fill("never mind");
  await click("Save");
  const edited = [...chat, "never mind", "You said: never mind"];
  await settlesOn(edited);
  await page.reload();
  await settlesOn(edited);
  await click("Previous");
  await settlesOn([...chat, ...approved]);
  await click("Next");
  await settlesOn(edited);

  // From here on, no moment may show more than one answer, or a word twice.
  await page.evaluate(() => {
    globalThis.moments = [];
    const note = () =>
      globalThis.moments.push([...document.querySelectorAll("article p")].slice(5).map((p) => p.textContent));
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  const killed = `${words(20, "k")} wait ${words(20, "l")}`;
  hold();
  await say(killed);
  await comesTo([...edited, ...untilHeld(killed)]);
  const thread = new URL(page.url()).hash.slice(1);
  const { branch_id, lease_owner } = await rest(`/branches/${thread}`);
  expect((await rest(`/debug/kill-worker/${lease_owner}`, "")).http).toBe(200);
  release();
  await settlesOn([...edited, killed, `You said: ${killed}`]);
  const { events } = await rest(`/runs/${thread}/events?branch_id=${branch_id}&types=claimed`);
  // On a busy machine a live worker may lose so short a lease too.
  expect(events.length).toBeGreaterThan(1);
  const moments = await page.evaluate(() => globalThis.moments);
  expect(moments.length).toBeGreaterThan(2);
  expect(
    moments.filter(([answer = "", other]) => other !== undefined || !`You said: ${killed}`.startsWith(answer)),
  ).toEqual([]);

  const stranger = await browser.newPage();
  await stranger.goto(page.url());
  await stranger.getByRole("alert").getByText("not found").waitFor();
  expect(await stranger.locator("article").count()).toBe(0);
  expect(errors).toEqual([]);
});
