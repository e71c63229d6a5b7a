import { createContext, Script } from "node:vm";
import {
  DefaultIntrinsics,
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSSyncVariant,
  type QuickJSWASMModule,
} from "quickjs-emscripten-core";
import { messageOf } from "../../base/errors.ts";

const CPU_SECONDS = 2;
const WALL_SECONDS = 15;
const MEMORY_MB = 128;
const STACK_BYTES = 200 * 1024;
const PAGES_PER_MB = 16;

/** Whatever a harness does wrong. It fails the trial and nothing else. */
export class HarnessError extends Error {}

/** What one run of a hook came to. With `call`, it needs that answer from the host before it can go on. */
interface HookRun {
  value?: unknown;
  error?: string;
  call?: { kind: "model" | "exec"; request: unknown };
}

/**
 * Runs in the guest before the harness does. The guest holds no function of the host's: a call that has no answer
 * yet is reported, and the hook runs again from its top with one more answer. So no two hooks are ever alive in the
 * shared memory at once.
 */
const PRELUDE = `
Math.random = () => { throw new Error("a harness has no randomness"); };
globalThis.console = { log() {}, info() {}, warn() {}, error() {}, debug() {} };
const __run = { error: "its promise never settles" };
function __start(harness, { hook, args, context, messages, answers }) {
  const describe = () => Object.fromEntries(
    Object.entries(harness).map(([key, value]) => [key, typeof value === "function" ? { function: true } : value]));
  const ask = (kind, request) => new Promise((resolve, reject) => {
    const answer = answers.shift();
    if (!answer) __run.call ??= { kind, request: JSON.parse(JSON.stringify(request ?? null)) };
    else if (answer.error) reject(new Error(answer.error));
    else resolve(answer.value);
  });
  let history;
  const full = {
    ...context,
    get messages() { return history ??= JSON.parse(messages); },
    model: (request) => ask("model", request),
    exec: (command, options) => ask("exec", { command, timeout_sec: options?.timeoutSec }),
  };
  (async () => {
    if (typeof harness !== "object" || harness === null) throw "harness.ts must export default defineHarness({...})";
    return hook === null ? describe() : harness[hook](...args, full);
  })().then(
    (value) => { __run.error = undefined; __run.value = value; },
    (error) => { __run.error = String(error); });
}`;

let shared: Promise<QuickJSWASMModule> | undefined;

async function instantiate(): Promise<QuickJSWASMModule> {
  const loaded = await import("@jitl/quickjs-singlefile-mjs-release-sync");
  // QuickJS's own memory limit misses typed arrays, so the memory itself is capped.
  const wasmMemory = new WebAssembly.Memory({ initial: 16 * PAGES_PER_MB, maximum: MEMORY_MB * PAGES_PER_MB });
  const variant = loaded.default as unknown as QuickJSSyncVariant;
  return newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }));
}

function evaluate(quickJs: QuickJSWASMModule, bundle: string, input: string): HookRun {
  const startedAt = process.cpuUsage();
  let outOfTime = false;
  const runtime = quickJs.newRuntime();
  runtime.setMaxStackSize(STACK_BYTES);
  runtime.setInterruptHandler(() => {
    outOfTime ||= process.cpuUsage(startedAt).user > CPU_SECONDS * 1e6;
    return outOfTime;
  });
  const guest = runtime.newContext({ intrinsics: { ...DefaultIntrinsics, Date: false } });
  const run = (code: string): string =>
    guest.unwrapResult(guest.evalCode(code, "harness.ts")).consume(guest.getString.bind(guest));
  try {
    run(`${PRELUDE}; ""`);
    run(`${bundle}; ""`);
    run(`__start(__harness.default, JSON.parse(${JSON.stringify(input)})); ""`);
    runtime.executePendingJobs().unwrap();
    const outcome: HookRun = JSON.parse(run("JSON.stringify(__run)"));
    if (outOfTime || (outcome.error && !outcome.call && /out of memory|^null$/.test(outcome.error))) {
      throw new Error("out of memory");
    }
    guest.dispose();
    runtime.dispose();
    return outcome;
  } catch (error) {
    throw outOfTime ? new Error(`it ran for more than ${CPU_SECONDS} s`) : error;
  }
}

// QuickJS looks at its interrupt handler only every few thousand operations, and one operation can be slow.
const watchdog = { script: new Script("work()"), context: createContext({}) };

/** Evaluates a bundled harness afresh and calls one hook; with a null hook, describes its properties. */
export async function runHook(
  bundle: string,
  input: { hook: string | null; args?: unknown[]; context?: object; messages?: string; answers?: unknown[] },
): Promise<HookRun> {
  shared ??= instantiate();
  const mine = shared;
  const quickJs = await mine;
  if (mine !== shared) return runHook(bundle, input);
  try {
    watchdog.context.work = () => evaluate(quickJs, bundle, JSON.stringify(input));
    return watchdog.script.runInContext(watchdog.context, { timeout: WALL_SECONDS * 1000 });
  } catch (error) {
    // It may have been stopped anywhere, with its memory full: the next hook gets a new instance.
    shared = undefined;
    const timedOut = (error as { code?: string }).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
    return { error: timedOut ? `it ran for more than ${WALL_SECONDS} s` : messageOf(error) };
  }
}
