// What the store costs as work grows: many runs, and a long chat.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { connect } from "meta-harness";
import { freePort } from "../../soak/postgres-server.mjs";
import { seconds, sized } from "./shapes.mjs";

const file = (name) => fileURLToPath(new URL(name, import.meta.url));
const CLI = file("../../../dist/cli.js");
const middle = (values) => values.sort((a, b) => a - b)[values.length >> 1];

async function medianSeconds(times, work) {
  const taken = [];
  for (let n = 0; n < times; n++) taken.push(await seconds(work));
  return middle(taken);
}

/** The first page of `GET /runs` from a real server, at a number of runs and at ten times as many. */
export async function runsPage(db, few = sized(1000)) {
  const client = connect({ db });
  const [port, token] = [await freePort(), "a-token-for-the-benchmark"];
  const server = spawn(process.execPath, [CLI, "serve", "--db", db, "--port", port, "--no-worker"], {
    env: { ...process.env, META_HARNESS_TOKEN: token },
    stdio: ["ignore", "pipe", "inherit"],
  });
  await once(createInterface(server.stdout), "line");
  async function page() {
    const reply = await fetch(`http://127.0.0.1:${port}/runs`, { headers: { authorization: `Bearer ${token}` } });
    if ((await reply.json()).runs.length !== 100) throw new Error("the page is not full");
  }
  async function withMore(runs) {
    for (let n = 0; n < runs; n++) await client.start(file("steps.mjs"), 0);
    await medianSeconds(50, page);
    return 1000 * (await medianSeconds(101, page));
  }
  try {
    const [fewMs, manyMs] = [await withMore(few), await withMore(9 * few)];
    return { fewMs, manyMs, ratio: manyMs / fewMs };
  } finally {
    server.kill();
  }
}

/** `check` on a chat and on one of ten times the turns, less the time that the command takes on an empty database. */
export async function checkedChat(db, few = sized(100)) {
  const client = connect({ db });
  const checking = () => medianSeconds(5, () => execa(process.execPath, [CLI, "check", "--db", db]));
  async function withMore(turns) {
    for (let n = 0; n < turns; n++) {
      await client.invoke(`${file("graphs.mjs")}:transcript`, { n: 0, limit: 2 }, { thread: "chat" });
    }
    return checking();
  }
  const empty = await checking();
  const [fewSeconds, manySeconds] = [(await withMore(few)) - empty, (await withMore(9 * few)) - empty];
  return { fewSeconds, manySeconds, ratio: manySeconds / fewSeconds };
}
