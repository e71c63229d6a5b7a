import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import fc from "fast-check";
import { expect, test } from "vitest";
import "../../src/runtime/graph/langchain-classes.ts";
import { hashOf } from "../../src/base/hash.ts";
import { decode } from "../../src/store/values/decode.ts";
import { encode, MAX_VALUE_BYTES } from "../../src/store/values/encode.ts";
import { Packer } from "../../src/store/values/pack.ts";
import { applyEdits } from "../../src/store/values/patch.ts";
import { StateTree } from "../../src/store/values/state-tree.ts";

const roundTrip = (value) => decode(JSON.parse(JSON.stringify(encode(value, "value"))));

const anyValue = fc.anything({
  key: fc.oneof(fc.constantFrom("$", "$$", "v", "s", "$order", "__proto__", "0", "a", "b"), fc.string()),
  stringUnit: "binary",
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withNullPrototype: true,
});

test("any value comes back as it went in", () => {
  fc.assert(
    fc.property(anyValue, (value) => void expect(roundTrip(value)).toStrictEqual(value)),
    { seed: 1, numRuns: 500 },
  );
});

test("errors and LangChain messages keep their class and fields", () => {
  const error = Object.assign(new TypeError("bad\0", { cause: new Error("why") }), { status: 429 });
  const calls = [{ id: "1", name: "add", args: { a: 1n }, type: "tool_call" }];
  const messages = [
    new HumanMessage("hi"),
    new AIMessage({ content: "", tool_calls: calls }),
    new ToolMessage({ content: "2", tool_call_id: "1" }),
  ];
  const back = roundTrip({ error, messages });
  expect(back.error).toBeInstanceOf(TypeError);
  expect([back.error.message, back.error.stack, back.error.status, back.error.cause.message]).toEqual([
    error.message,
    error.stack,
    429,
    "why",
  ]);
  expect(back.messages.map((message) => message.constructor)).toEqual([HumanMessage, AIMessage, ToolMessage]);
  expect(back.messages[1].tool_calls).toEqual(calls);
  expect(back.messages[2].toJSON().kwargs.tool_call_id).toBe("1");
});

test("any change inside a message is seen", () => {
  fc.assert(
    fc.property(anyValue, anyValue, (before, after) => {
      const message = new ToolMessage({ content: "", tool_call_id: "1", artifact: before });
      const previous = encode(message, "message");
      expect(encode(message, "message", previous)).toBe(previous);
      message.artifact = after;
      expect(decode(encode(message, "message", previous)).artifact).toStrictEqual(after);
    }),
    { seed: 4, numRuns: 300 },
  );
});

test("any change in place to an item of a long list is noticed, at any depth", () => {
  const CHANGES = [
    (list, at, value) => Object.assign(list[at], { artifact: value }),
    (list, at, value) => Object.assign(list[at].additional_kwargs, { added: value }),
    (list, at, value) => list[at].additional_kwargs.parts.push(value),
    (list, at, value) => Object.assign(list[at].additional_kwargs.parts[0], { n: value }),
    (list, at) => Object.assign(list[at].additional_kwargs.parts[0], { n: -0 }),
    (list, at) => list[at].additional_kwargs.parts.splice(1),
    (list, at) => delete list[at].additional_kwargs.added,
    (list, at) => list[at].additional_kwargs.when?.setTime(at + 1),
    (list, at) => list.splice(at, 1, item(at)),
    (list, at) => list.splice(0, at) && list.push(...Array.from({ length: at }, (_, n) => item(n))),
    (list) => list.reverse(),
    () => {},
  ];
  function item(n) {
    const fields = { content: `${n}`, additional_kwargs: { parts: [{ n: 0 }], ...(n === 1 && { when: new Date(0) }) } };
    return n % 2 ? fields : new ToolMessage({ ...fields, tool_call_id: "1" });
  }
  const change = fc.tuple(fc.constantFrom(...CHANGES), fc.nat(3), fc.constantFrom(0, 1, "a", undefined, Number.NaN));
  fc.assert(
    fc.property(fc.array(change, { minLength: 4, maxLength: 12 }), (changes) => {
      const list = Array.from({ length: 40 }, (_, n) => item(n));
      let node = encode(list, "list", encode(list, "list"));
      for (const [apply, at, value] of changes) {
        apply(list, at, value);
        node = encode(list, "list", node);
        expect(JSON.stringify(node)).toBe(JSON.stringify(encode(list, "list")));
      }
    }),
    { seed: 5, numRuns: 200 },
  );
});

test("what cannot be stored is refused with its path", () => {
  const loop = { list: [] };
  loop.list.push(loop);
  expect(() => encode({ tools: [{ run() {} }] }, "state")).toThrow("state.tools[0].run: it is a function");
  expect(() => encode({ loop }, "state")).toThrow("state.loop.list[0]: it is a cycle");
  expect(() => encode({ text: "x".repeat(MAX_VALUE_BYTES + 1) }, "state")).toThrow("state.text: it is over the limit");
  expect(() => encode({ client: new (class Client {})() }, "state")).toThrow("state.client: an instance of Client");
});

test("patches rebuild every version of a value, key order included", () => {
  const small = fc.letrec((tie) => ({
    node: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(1, 2, "a", undefined, new Date(0)),
      fc.array(tie("node"), { maxLength: 5 }),
      fc.dictionary(fc.constantFrom("a", "b", "s", "$", "$order", "7"), tie("node"), { noNullPrototype: true }),
    ),
  })).node;
  fc.assert(
    fc.property(fc.array(small, { maxLength: 6 }), (versions) => {
      const packer = Object.assign(new Packer(String), { pack: (node) => structuredClone(node) });
      const tree = new StateTree(packer);
      let rebuilt = {};
      for (const version of versions) {
        tree.set(["value"], version);
        rebuilt = applyEdits("run", rebuilt, JSON.parse(tree.takePending() ?? "[]")).next().value;
        expect(JSON.stringify(rebuilt.value)).toBe(JSON.stringify(encode(version, "value")));
      }
    }),
    { seed: 2, numRuns: 2000 },
  );
});

test("a sliding window stores its new item and not those that moved", () => {
  const tree = new StateTree(new Packer(String));
  const window = (from) => Array.from({ length: 50 }, (_, index) => ({ text: `message ${from + index}` }));
  tree.set(["window"], window(0));
  tree.takePending();
  tree.set(["window"], window(2));
  expect(tree.takePending().length).toBeLessThan(120);
});

test("a list that grows from one stored value to the next, as a thread's results do, shares its older items", () => {
  const blobs = new Map();
  const packer = new Packer((bytes) => blobs.set(hashOf(bytes), String(bytes)) && hashOf(bytes));
  const messages = Array.from({ length: 600 }, (_, index) => [{ content: `message ${index}`.repeat(9) }]);
  const texts = messages.map((_, index) => packer.text({ messages: messages.slice(0, index + 1) }, "result"));
  expect([...blobs.values(), ...texts].join("").length).toBeLessThan(40 * JSON.stringify(messages).length);
  const unpack = (text) =>
    JSON.parse(text, (_, node) => (node.$?.[0] === "#" ? unpack(blobs.get(node.$.slice(1))) : node));
  expect(decode(unpack(texts.at(-1)))).toEqual({ messages });
});
