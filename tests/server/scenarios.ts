// What a program does with LangGraph's SDK. Each scenario checks what any server must answer, and notes the replies with
// `see`, so that two servers can be compared in full.
import { expect } from "vitest";
import { eventually } from "../support/cli.ts";

const say = (content) => ({ messages: [{ type: "human", content }] });
const texts = ({ messages }) => messages.map(({ content }) => content[0]?.text ?? content);

export async function collect(stream) {
  const events = [];
  for await (const { event, data } of stream) events.push({ event, data });
  return events;
}

/** The HTTP status with which a call was refused. */
export const refusal = (call) =>
  call.then(
    () => "allowed",
    (error) => error.status ?? error.message,
  );

const newThread = async (client, options?) => (await client.threads.create(options)).thread_id;

/** Starts a run of `steps`, and gives it once its second node is at work. */
async function underWay(client, thread, mode, options = {}) {
  const run = await client.runs.create(thread, "steps", { input: { mode }, streamMode: ["custom"], ...options });
  for await (const { event } of client.runs.joinStream(thread, run.run_id, { lastEventId: "-1" }))
    if (event === "custom") break;
  await eventually(async () => (await client.threads.getState(thread)).next[0] === "two");
  return run.run_id;
}

const statusOf = async (client, thread, run) => (await client.runs.get(thread, run)).status;
const whenIdle = (client, thread) => eventually(async () => (await client.threads.get(thread)).status !== "busy");

const CHANNELS = ["values", "updates", "messages", "tools", "custom", "tasks", "checkpoints", "lifecycle", "input"];

/** LangGraph's server leaves most of a message's fields out of these events, as "Differences" in the docs says. */
const briefMessages = (_, value) =>
  ["human", "ai"].includes(value?.type) ? { type: value.type, content: value.content ?? value.contentBlocks } : value;

/** A thread in the second protocol. `turn` sends a command, and gives the events up to the end of the run that it starts. */
export async function followed(client, assistantId, id = crypto.randomUUID()) {
  const thread = client.threads.stream(id, { assistantId, maxReconnectAttempts: 100 });
  const events = [];
  thread.onEvent(({ method, params: { timestamp: _, ...params } }) => events.push({ method, ...params }));
  await thread.subscribe(CHANNELS);
  const isEnd = ({ method, namespace, data }) =>
    method === "lifecycle" && !namespace.length && data.event !== "running";
  async function turn(command) {
    await command;
    await eventually(() => events.some(isEnd));
    return JSON.parse(JSON.stringify(events.splice(0), briefMessages));
  }
  return { thread, turn };
}

const dataOf = (events, method) => events.filter((event) => event.method === method).map(({ data }) => data);

export const SCENARIOS = {
  async "a thread's stream gives each turn's tokens and values"(client, see) {
    const thread = client.threads.stream({ assistantId: "chat" });
    const started = thread.run.start({ input: say("hi") });
    const tokens = [];
    for await (const message of thread.messages) for await (const token of message.text) tokens.push(token);
    expect(await started).toEqual({ run_id: (await client.runs.list(thread.threadId))[0].run_id });
    expect([tokens.join(""), texts(await thread.output)]).toEqual(["hi!", ["hi", "hi!"]]);
    expect(texts((await thread.state.get({ keys: ["messages"] })).values)).toEqual(["hi", "hi!"]);
    await thread.close();

    const chat = await followed(client, "chat");
    const first = see(await chat.turn(chat.thread.run.start({ input: say("a") })));
    see(await chat.turn(chat.thread.run.start({ input: say("b") })));
    const forkFrom = dataOf(first, "checkpoints").at(-1).id;
    const edited = await chat.turn(chat.thread.run.start({ input: say("c"), forkFrom }));
    expect(texts(see(dataOf(edited, "values").at(-1)))).toEqual(["a", "a!", "c", "c!"]);
    await chat.thread.close();
  },

  async "a thread's stream asks, takes answers and tells of a failure"(client, see) {
    const { thread, turn } = await followed(client, "approve");
    const [{ interrupt_id }] = dataOf(see(await turn(thread.run.start({ input: {} }))), "input.requested");
    const second = see(await turn(thread.input.respond({ interrupt_id, response: "yes" })));
    expect(dataOf(second, "input.requested")[0].payload).toEqual({ ask: 2 });
    const last = await turn(
      thread.input.respond({ ...dataOf(second, "input.requested")[0], response: "no", update: { log: "edited" } }),
    );
    expect(see(dataOf(last, "values").at(-1)).log).toEqual(["draft", "edited", "first: yes", "second: no", "send"]);
    await expect(thread.input.respond({ interrupt_id, response: 1 })).rejects.toMatchObject({
      code: "invalid_argument",
    });
    await turn(thread.run.start({ input: {} }));
    const answered = await turn(thread.run.start({ input: "by input" }));
    expect(dataOf(answered, "input.requested")[0].payload).toEqual({ ask: 2 });
    await thread.close();

    const steps = await followed(client, "steps");
    const failed = await steps.turn(steps.thread.run.start({ input: { mode: "fail" } }));
    expect(see(failed.at(-1)).data).toMatchObject({ event: "failed", error: "out of range" });
    await steps.thread.close();
  },

  async "a thread's stream shows a subgraph, and takes two answers at once"(client, see) {
    const { thread, turn } = await followed(client, "nested");
    const events = await turn(thread.run.start({ input: {} }));
    const inner = events.filter(({ namespace }) => namespace.length > 0);
    see(inner.filter(({ method }) => method !== "input.requested"));
    expect(dataOf(inner, "values").at(-1).log).toEqual(["draft"]);
    const asked = dataOf(events, "input.requested");
    expect(asked).toHaveLength(2);
    await expect(thread.run.start({ input: "which?" })).rejects.toMatchObject({ code: "invalid_argument" });
    const responses = asked.map(({ interrupt_id }) => ({ interrupt_id, response: "yes" }));
    const next = await turn(thread.input.respond({ responses }));
    expect(see(dataOf(next, "input.requested").map(({ payload }) => payload))).toEqual([{ ask: 2 }]);
    await thread.close();
  },

  async "a graph has an assistant, a drawing and schemas"(client, see) {
    const assistant = see(await client.assistants.get("made"));
    expect(assistant.assistant_id).toBe(
      (await client.assistants.search({ graphId: "made", name: "made" }))[0].assistant_id,
    );
    see(assistant.assistant_id.replaceAll("-", " "));
    expect(see(await client.assistants.getGraph("steps")).nodes).toHaveLength(5);
    see(await client.assistants.getGraph("nested", { xray: true }));
    const { state_schema, input_schema } = await client.assistants.getSchemas("made");
    expect(see({ state_schema, input_schema }).state_schema.properties.greeting.type).toBe("string");
    expect(see(await refusal(client.assistants.get(crypto.randomUUID())))).toBe(404);
  },

  async "an assistant's config is versioned, and reaches its runs"(client, see) {
    const [config, metadata] = [{ configurable: { greeting: "hi" } }, { kind: "versioned" }];
    const { assistant_id: id } = see(
      await client.assistants.create({ graphId: "made", name: "Friendly", config, metadata }),
    );
    const greet = async () => see(await client.runs.wait(null, id, { input: {} })).greeting;
    expect(await greet()).toBe("hi");
    see(await client.assistants.update(id, { config: { configurable: { greeting: "hey" } }, metadata: { more: 1 } }));
    expect(await greet()).toBe("hey");
    expect(see(await client.assistants.getVersions(id))).toHaveLength(2);
    see(await client.assistants.setLatest(id, 1));
    expect(await greet()).toBe("hi");
    expect(see(await client.assistants.search({ metadata, select: ["name", "version"] }))).toEqual([
      { name: "Friendly", version: 1 },
    ]);
    expect(see(await client.assistants.count({ metadata }))).toBe(1);
    expect(see(await refusal(client.assistants.create({ graphId: "made", assistantId: id })))).toBe(409);
    see(await client.assistants.create({ graphId: "made", assistantId: id, ifExists: "do_nothing" }));
    await client.assistants.delete(id);
    expect(see(await refusal(client.assistants.get(id)))).toBe(404);
  },

  async "threads are made, changed, searched and deleted"(client, see) {
    const team = { name: "search", nested: { level: 1 } };
    const ids = ["00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"];
    for (const [rank, threadId] of ids.entries())
      see(await client.threads.create({ threadId, metadata: { team, rank } }));
    expect(see(await refusal(client.threads.create({ threadId: ids[0] })))).toBe(409);
    see(await client.threads.create({ threadId: ids[0], ifExists: "do_nothing" }));
    see(await client.threads.getState(ids[0]));
    expect(see(await client.threads.getHistory(ids[0]))).toEqual([]);
    see(await client.threads.update(ids[1], { metadata: { title: "Ünï\0code" } }));
    await client.runs.wait(ids[1], "steps", { input: { mode: "plain" } });
    await whenIdle(client, ids[1]);

    const find = async (query) =>
      see(await client.threads.search({ metadata: { team: { nested: { level: 1 } } }, sortBy: "thread_id", ...query }));
    expect((await find({})).map(({ thread_id }) => thread_id)).toEqual(ids.toReversed());
    expect(await find({ sortOrder: "asc", limit: 1, offset: 1, select: ["thread_id"] })).toEqual([
      { thread_id: ids[1] },
    ]);
    expect(await find({ metadata: { team, rank: 0 } })).toHaveLength(1);
    expect(await find({ ids: [ids[1]], values: { mode: "plain" } })).toHaveLength(1);
    expect(await find({ ids: [ids[1]], values: { mode: "other" } })).toEqual([]);
    expect(await find({ status: "busy" })).toEqual([]);
    expect(see(await client.threads.count({ metadata: { team } }))).toBe(2);
    await client.threads.delete(ids[1]);
    expect(see(await refusal(client.threads.get(ids[1])))).toBe(404);
    expect(see(await refusal(client.threads.get("not-a-uuid")))).toBe(400);
    expect(await find({})).toHaveLength(1);
  },

  async "a chat keeps its messages, runs and history"(client, see) {
    const thread = await newThread(client);
    const first = see(await client.runs.create(thread, "chat", { input: say("a"), metadata: { turn: 1 } }));
    see(await client.runs.join(thread, first.run_id));
    expect(texts(see(await client.runs.wait(thread, "chat", { input: say("b") })))).toEqual(["a", "a!", "b", "b!"]);
    await whenIdle(client, thread);
    see(await client.threads.get(thread));
    see(await client.threads.getState(thread));
    expect(see(await client.runs.get(thread, first.run_id)).status).toBe("success");
    expect(see((await client.runs.list(thread)).map(({ status }) => status))).toEqual(["success", "success"]);
    const history = see(await client.threads.getHistory(thread));
    expect(history.map(({ metadata }) => metadata.step)).toEqual([4, 3, 2, 1, 0, -1]);
    const { checkpoint } = history[2];
    see(await client.threads.getState(thread, checkpoint));
    see(await client.threads.getState(thread, checkpoint.checkpoint_id));
    expect(see(await client.threads.getHistory(thread, { limit: 2, before: checkpoint.checkpoint_id }))).toHaveLength(
      2,
    );
    expect(see(await client.threads.getHistory(thread, { metadata: { source: "input" } }))).toHaveLength(2);
  },

  async "each stream mode gives its events"(client, see) {
    for (const streamMode of ["values", "updates", "messages-tuple", "messages", "custom", "tasks", "checkpoints"]) {
      const events = see(
        await collect(client.runs.stream(await newThread(client), "chat", { input: say("hi"), streamMode })),
      );
      expect([events[0].event, events.at(-1).data.status], streamMode).toEqual(["metadata", "success"]);
      if (streamMode === "messages-tuple")
        expect(events.slice(1, -1).map(({ data }) => data[0].content)).toEqual([..."hi!"]);
    }
    const stream = async (streamMode) =>
      collect(client.runs.stream(await newThread(client), "chat", { input: say("hi"), streamMode }));
    const debug = (await stream("debug")).slice(1, -1).map(({ data: { type, step, payload } }) => {
      const { config: _, parent_config: __, ...rest } = payload;
      return { type, step, rest };
    });
    expect(see(debug).map(({ type }) => type)).toContain("task_result");
    expect(see((await stream("events")).map(({ data }) => `${data.event} ${data.name}`))).toContain(
      "on_chain_end reply",
    );
  },

  async "an interrupt is answered, question by question"(client, see) {
    const thread = await newThread(client);
    const stream = (payload) =>
      collect(client.runs.stream(thread, "approve", { streamMode: ["values", "updates"], ...payload }));
    see(await stream({ input: {} }));
    await whenIdle(client, thread);
    expect(see(await client.threads.get(thread)).status).toBe("interrupted");
    expect(see(await client.threads.getState(thread)).tasks[0].interrupts[0].value).toEqual({ ask: 1 });
    expect(
      see(await client.runs.wait(thread, "approve", { command: { resume: "yes" } })).__interrupt__[0].value,
    ).toEqual({ ask: 2 });
    see(await client.threads.getState(thread));
    see(await stream({ command: { resume: false, update: { log: "edited" } } }));
    expect(see(await client.threads.getState(thread)).values.log).toEqual([
      "draft",
      "edited",
      "first: yes",
      "second: false",
      "send",
    ]);
  },

  async "new input drops an open question, and a command goes to a node"(client, see) {
    const thread = await newThread(client);
    await client.runs.wait(thread, "approve", { input: {} });
    see(await client.runs.wait(thread, "approve", { input: { log: "again" } }));
    expect(see(await client.threads.getState(thread)).values.log).toEqual(["draft", "again", "draft"]);
    const other = await newThread(client);
    await client.runs.wait(other, "steps", { input: {} });
    const command = { update: { log: "jump" }, goto: ["three", { node: "three", input: { mode: "sent" } }] };
    expect(see(await client.runs.wait(other, "steps", { command })).log.slice(3)).toEqual(["jump", "three", "three"]);
  },

  async "questions in a subgraph and beside it are answered by id"(client, see) {
    const thread = await newThread(client);
    const events = await collect(
      client.runs.stream(thread, "nested", { input: {}, streamMode: "updates", streamSubgraphs: true }),
    );
    see(events.map((event) => JSON.stringify(event).replace(/[\da-f-]{32,}/g, "id")).sort());
    const asked = async () =>
      (await client.threads.getState(thread)).tasks.flatMap((task) => (task.result ? [] : task.interrupts));
    const state = see(await client.threads.getState(thread, undefined, { subgraphs: true }));
    expect(state.tasks.find(({ name }) => name === "inner").state.next).toEqual(["ask"]);
    const { checkpoint } = see(await client.threads.getState(thread)).tasks.find(({ name }) => name === "inner");
    expect(see(await client.threads.getHistory(thread, { checkpoint }))).toHaveLength(3);
    for (let open = await asked(); open.length > 0; open = await asked())
      await client.runs.wait(thread, "nested", {
        command: { resume: { [open[0].id]: JSON.stringify(open[0].value) } },
      });
    expect(see((await client.threads.getState(thread)).values).log).toContain('second: {"ask":2}');
  },

  async "a breakpoint stops a run, whose state is updated before it goes on"(client, see) {
    const thread = await newThread(client);
    see(await collect(client.runs.stream(thread, "steps", { input: {}, interruptBefore: ["two"] })));
    await whenIdle(client, thread);
    expect(see(await client.threads.getState(thread)).next).toEqual(["two"]);
    const { checkpoint } = see(await client.threads.updateState(thread, { values: { log: "by hand" }, asNode: "two" }));
    expect(see(await client.threads.getState(thread))).toMatchObject({ next: ["three"], checkpoint });
    expect(see(await client.runs.wait(thread, "steps", { input: null })).log).toEqual(["one", "by hand", "three"]);
  },

  async "a run from an earlier checkpoint makes a branch of the history"(client, see) {
    const thread = await newThread(client);
    for (const word of ["a", "b"]) await client.runs.wait(thread, "chat", { input: say(word) });
    const { checkpoint } = (await client.threads.getHistory(thread))[2];
    expect(texts(see(await client.runs.wait(thread, "chat", { input: say("c"), checkpoint })))).toEqual([
      "a",
      "a!",
      "c",
      "c!",
    ]);
    expect(texts(await client.runs.wait(thread, "chat", { input: say("d") }))).toEqual([
      "a",
      "a!",
      "c",
      "c!",
      "d",
      "d!",
    ]);
    await whenIdle(client, thread);
    const history = see(await client.threads.getHistory(thread, { limit: 100 }));
    expect(history.filter((state) => state.parent_checkpoint?.checkpoint_id === checkpoint.checkpoint_id)).toHaveLength(
      2,
    );

    const asked = history.findLast(({ next }) => next[0] === "reply").checkpoint;
    expect(texts(see(await client.runs.wait(thread, "chat", { input: null, checkpoint: asked })))).toEqual(["a", "a!"]);
    await whenIdle(client, thread);
    await client.threads.updateState(thread, { values: say("e"), checkpoint: asked });
    expect(texts(see(await client.runs.wait(thread, "chat", { input: null })))).toEqual(["a", "e", "e!"]);
  },

  async "a thread starts from supersteps, and its copy goes its own way"(client, see) {
    const supersteps = [
      { updates: [{ values: { log: "x" }, asNode: "one" }] },
      { updates: [{ values: { log: "y" }, asNode: "two" }] },
    ];
    const thread = await newThread(client, { graphId: "steps", supersteps });
    expect(see(await client.runs.wait(thread, "steps", { input: null })).log).toEqual(["x", "y", "three"]);
    await whenIdle(client, thread);
    const copy = (await client.threads.copy(thread)).thread_id;
    await client.threads.delete(thread);
    expect(see((await client.threads.getHistory(copy)).map(({ values }) => values))).toHaveLength(3);
    expect(see(await client.runs.wait(copy, "steps", { input: {} })).log).toHaveLength(6);
  },

  async "a failure is told in the stream, the run and the thread"(client, see) {
    const thread = await newThread(client);
    const events = see(await collect(client.runs.stream(thread, "steps", { input: { mode: "fail" } })));
    expect(events.at(-2)).toEqual({ event: "error", data: { error: "RangeError", message: "out of range" } });
    await whenIdle(client, thread);
    expect(see((await client.threads.get(thread)).status)).toBe("error");
    const [task] = (await client.threads.getState(thread)).tasks;
    expect([see(task.name), task.error]).toEqual(["two", expect.stringContaining("out of range")]);
    await expect(client.runs.wait(thread, "steps", { input: null })).rejects.toThrow("out of range");
    expect(see(await client.runs.wait(thread, "steps", { input: { mode: "plain" } })).log).toEqual([
      "one",
      "one",
      "two",
      "three",
    ]);
    expect(see(await refusal(client.runs.wait(thread, "nothing")))).toBe(404);
  },

  async "LangGraph's recursion limit applies"(client, see) {
    for (const [config, limit] of [
      [undefined, 25],
      [{ recursion_limit: 4 }, 4],
    ]) {
      const { data } = see(
        (await collect(client.runs.stream(null, "steps", { input: { mode: "loop" }, config }))).at(-2),
      );
      expect(data).toEqual({ error: "GraphRecursionError", message: expect.stringContaining(`limit of ${limit} `) });
    }
  },

  async "config and context reach the nodes, and a run may have no thread"(client, see) {
    const payload = { input: { mode: "config" }, config: { configurable: { tone: "dry" } }, context: { plan: "free" } };
    expect(see(await client.runs.wait(null, "steps", payload)).log[2]).toEqual({
      tone: "dry",
      context: { plan: "free" },
    });
    see(await collect(client.runs.stream(null, "steps", { input: {}, streamMode: "updates" })));
    const thread = crypto.randomUUID();
    await client.runs.wait(thread, "steps", { ...payload, ifNotExists: "create" });
    expect(see(await client.runs.wait(thread, "steps", { input: {} })).log[5].tone).toBe("dry");
    const batch = await client.runs.createBatch([
      { assistantId: "made", input: {} },
      { assistantId: "steps", input: {} },
    ]);
    expect(see(batch.length)).toBe(2);
  },

  async "the functional API asks and goes on"(client, see) {
    const thread = await newThread(client);
    see(await collect(client.runs.stream(thread, "functional", { input: { n: 2 }, streamMode: "updates" })));
    expect(see(await client.runs.wait(thread, "functional", { command: { resume: "yes" } }))).toEqual({
      doubled: 4,
      answer: "yes",
    });
  },

  async "a second run is rejected, or queued behind the first"(client, see) {
    const thread = await newThread(client);
    await underWay(client, thread, "slow");
    const second = (multitaskStrategy) =>
      client.runs.wait(thread, "steps", { input: { mode: "next" }, multitaskStrategy });
    const refusals = [second("reject"), client.threads.updateState(thread, { values: { log: "x" } })].map(refusal);
    expect(see(await Promise.all(refusals))).toEqual([422, 409]);
    expect(see(await second("enqueue")).log).toEqual(["one", "two", "three", "one", "two", "three"]);
  },

  async "a second run interrupts the first, or rolls it back"(client, see) {
    for (const [multitaskStrategy, kept, status] of [
      ["interrupt", ["one"], "interrupted"],
      ["rollback", [], 404],
    ]) {
      const thread = await newThread(client);
      const first = await underWay(client, thread, "hang");
      const { log } = see(await client.runs.wait(thread, "steps", { input: { mode: "next" }, multitaskStrategy }));
      expect(log).toEqual([...kept, "one", "two", "three"]);
      expect(see(await statusOf(client, thread, first).catch((error) => error.status))).toBe(status);
      expect(see((await client.threads.getHistory(thread)).length)).toBe(5 + 3 * kept.length);
    }
  },

  async "a run is cancelled, by a call or by leaving its stream"(client, see) {
    const thread = await newThread(client);
    const run = await underWay(client, thread, "hang");
    expect(see(await statusOf(client, thread, run))).toBe("running");
    await client.runs.cancel(thread, run, true);
    expect(see(await statusOf(client, thread, run))).toBe("interrupted");
    await whenIdle(client, thread);
    expect(see((await client.threads.getState(thread)).values).log).toEqual(["one"]);
    await client.runs.delete(thread, run);
    expect(see(await client.runs.list(thread))).toEqual([]);

    const leaving = new AbortController();
    const payload = { input: { mode: "hang" }, streamMode: "custom", onDisconnect: "cancel", signal: leaving.signal };
    for await (const { event } of client.runs.stream(thread, "steps", payload)) if (event === "custom") leaving.abort();
    await eventually(async () => (await client.runs.list(thread))[0].status === "interrupted");
  },

  async "a stream is rejoined where it was left"(client, see) {
    const thread = await newThread(client);
    const payload = { input: { mode: "slow" }, streamMode: ["updates", "custom"], streamResumable: true };
    const { run_id } = await client.runs.create(thread, "steps", payload);
    let lastEventId: string;
    for await (const { id, event } of client.runs.joinStream(thread, run_id, { lastEventId: "-1" })) {
      lastEventId = id;
      if (event === "custom") break;
    }
    const rest = see(await collect(client.runs.joinStream(thread, run_id, { lastEventId })));
    expect(rest.map(({ event }) => event)).toEqual(["updates", "updates", "end"]);
    const replay = await collect(client.runs.joinStream(thread, run_id, { lastEventId: "-1", streamMode: "custom" }));
    expect(see(replay.filter(({ event }) => event !== "metadata"))).toHaveLength(2);
  },

  async "the store is shared with the graphs"(client, see) {
    const { store } = client;
    await store.putItem(["from", "api"], "note", { text: "kept", rank: 1 });
    await store.putItem(["from", "api", "deep"], "other", { text: "also", rank: 2 });
    await client.runs.wait(null, "steps", { input: { mode: "remember" } });
    expect(see(await store.getItem(["from", "graph"], "copy")).value.text).toBe("kept");
    expect(see(await store.searchItems(["from", "api"])).items).toHaveLength(2);
    expect(see(await store.searchItems(["from"], { filter: { rank: { $gt: 1 } } })).items).toHaveLength(1);
    expect(see(await store.searchItems(["from"], { limit: 1, offset: 1 })).items).toHaveLength(1);
    expect(see(await store.listNamespaces({ prefix: ["from"], maxDepth: 2 })).namespaces).toHaveLength(2);
    see(await store.listNamespaces({ suffix: ["deep"] }));
    await store.deleteItem(["from", "api"], "note");
    expect(see(await store.getItem(["from", "api"], "note"))).toBeNull();
    expect(see(await refusal(store.putItem(["from", ""], "k", {})))).toBe(422);
  },
};
