import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { startWorkflow } from "../../src/api/start-workflow.ts";
import { isPostgresUrl } from "../../src/store/open.ts";
import { eventually, project } from "./cli.ts";
import { runtime } from "./runtime.ts";

/** Gives a test's workflow a way to say where it is, and to wait for the test. */
export const STEP_HEADER = `
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { currentBranch, defineWorkflow } from "meta-harness";
const note = (word) => appendFileSync("notes", word + "\\n");
const until = async (file) => { while (!existsSync(file)) await new Promise((resolve) => setTimeout(resolve, 20)); };`;

/** Real CLI processes in a folder of workflows, watched by a client in the test's own process. */
export async function workshop(context, store, files, options?) {
  const { db, client } = await runtime(context, store, {}, options);
  const { folder, cli, json } = project({ files, db });

  function worker(id, ...args) {
    const child = cli("worker", "--worker-id", id, "--lease-ttl", "1", ...args);
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
    });
    /** Stops it outside a transaction: inside one it would hold all of SQLite until it woke. */
    async function freeze() {
      const lock = isPostgresUrl(db) ? undefined : new Sqlite(db).exec("BEGIN IMMEDIATE");
      child.kill("SIGSTOP");
      await eventually(() => readFileSync(`/proc/${child.pid}/stat`, "utf8").includes(") T "));
      lock?.close();
    }
    return Object.assign(child, { freeze, logged: (message) => eventually(() => log.includes(message)) });
  }

  const notes = () =>
    existsSync(join(folder, "notes")) ? readFileSync(join(folder, "notes"), "utf8").trim().split("\n") : [];
  return {
    ...{ db, client, folder, cli, json, worker },
    queue: (file, input?) => startWorkflow(client, join(folder, file), input, {}),
    noted: (word) => eventually(() => notes().includes(word) && notes()),
    open: (file) => writeFileSync(join(folder, file), ""),
    ended: (branchId) => client.settled(branchId),
  };
}
