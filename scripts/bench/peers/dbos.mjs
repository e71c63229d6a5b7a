// DBOS commits each step before the next starts, as we do.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { FORK_AT, firstStepMs, MESSAGES, newText, QUEUED, seconds, WORKFLOW_STEPS } from "../work/shapes.mjs";
import { storedBytes, timeForks } from "../work/sizes.mjs";

const repeat = (name, step) =>
  DBOS.registerWorkflow(
    async (count) => {
      for (let n = 0; n < count; n++) await DBOS.runStep(async () => step(n), { name });
    },
    { name },
  );
const counting = repeat("count", (n) => n);
const talking = repeat("talk", newText);

/** Its queue is polled once a second unless told otherwise. */
const QUEUE = { minPollingIntervalMs: 10, workerConcurrency: QUEUED.workflows };

async function launch(systemDatabaseUrl) {
  DBOS.setConfig({ name: "bench", systemDatabaseUrl, logLevel: "error", runAdminServer: false, enableOTLP: false });
  await DBOS.launch();
  await counting(200);
}

export async function steps(db) {
  await launch(db);
  return { perSecond: WORKFLOW_STEPS / (await seconds(() => counting(WORKFLOW_STEPS))) };
}

async function openQueue() {
  await DBOS.registerQueue("bench", QUEUE);
  await (await DBOS.startWorkflow(counting, { queueName: "bench" })(1)).getResult();
}

const resultOf = (handle) => handle.getResult({ pollingIntervalMs: 100 });

export async function queued(db) {
  await launch(db);
  await openQueue();
  const start = () => DBOS.startWorkflow(counting, { queueName: "bench" })(QUEUED.steps);
  const took = await seconds(async () => {
    for (const handle of await Promise.all(Array.from({ length: QUEUED.workflows }, start))) await resultOf(handle);
  });
  return { perSecond: QUEUED.workflows / took };
}

export async function transcript(db) {
  await launch(db);
  await openQueue();
  const empty = await storedBytes(db);
  const took = await seconds(async () =>
    (await DBOS.startWorkflow(talking, { workflowID: "timed" })(MESSAGES)).getResult(),
  );
  const bytes = await storedBytes(db);
  const fork = (queueName) => DBOS.forkWorkflow("timed", FORK_AT, { queueName });
  const first = await firstStepMs(async () => resultOf(await fork("bench")));
  return {
    seconds: took,
    megabytes: (bytes - empty) / 1e6,
    firstStepMs: first,
    ...(await timeForks(db, () => fork("unserved"))),
  };
}
