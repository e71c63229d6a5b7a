import { Chance } from "../chance.ts";
import type { Scheduler } from "./scheduler.ts";
import { EPOCH_MS } from "./tables.ts";

/** LangGraph reads the time and makes ids through globals. Gives the way to put the real ones back. */
export function takeOverGlobals(seed: number, scheduler: Scheduler): () => void {
  const chance = new Chance(seed, "libraries");
  const [RealDate, realRandom] = [Date, Math.random];
  const now = (): number => EPOCH_MS + (scheduler.current?.nowMs() ?? 0);
  globalThis.Date = new Proxy(RealDate, {
    construct: (target, args) => Reflect.construct(target, args.length > 0 ? args : [now()]),
    get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
  });
  Math.random = chance.fraction;
  const getRandomValues = (bytes: Uint8Array): Uint8Array => {
    for (const index of bytes.keys()) bytes[index] = chance.between(0, 255);
    return bytes;
  };
  const randomUUID = (): string => (chance.id() + chance.id()).replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-");
  Object.assign(crypto, { getRandomValues, randomUUID });
  return () => {
    globalThis.Date = RealDate;
    Math.random = realRandom;
    for (const name of ["getRandomValues", "randomUUID"]) Reflect.deleteProperty(crypto, name);
  };
}
