import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { assetPath } from "../base/assets.ts";
import type { JOBS } from "./jobs.ts";

type Jobs = typeof JOBS;

/** Threads that run seeds. Each has its own globals, and no environment that could make LangChain reach a network. */
export class Pool {
  private readonly threads: Worker[] = [];
  private readonly idle: Worker[] = [];
  private readonly waiting: ((thread: Worker) => void)[] = [];

  constructor(readonly size: number) {}

  async run<Job extends keyof Jobs>(job: Job, ...args: Parameters<Jobs[Job]>): Promise<Awaited<ReturnType<Jobs[Job]>>> {
    const thread = await this.take();
    thread.postMessage({ job, args });
    const [reply] = await once(thread, "message");
    const next = this.waiting.shift();
    if (next) next(thread);
    else this.idle.push(thread);
    if ("error" in reply) throw reply.error;
    return reply.result;
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.terminate()));
  }

  private async take(): Promise<Worker> {
    const idle = this.idle.pop();
    if (idle) return idle;
    if (this.threads.length === this.size) return new Promise((resolve) => this.waiting.push(resolve));
    const thread = new Worker(assetPath("dist", "sim.js"), { env: {}, execArgv: [] });
    this.threads.push(thread);
    return thread;
  }
}
