import { setTimeout as delay } from "node:timers/promises";
import { currentBranch, defineWorkflow } from "meta-harness";

export const STEPS = 5;

const leaf = defineWorkflow(async (seed, ctx) => {
  let total = seed;
  for (let index = 0; index < STEPS; index++) {
    total = await ctx.step(`add-${index}`, async () => {
      await delay(Math.random() * 200);
      currentBranch().emit("added", { index, padding: `${seed}-${index}`.repeat(300) });
      return total + index;
    });
  }
  return total;
});

export default defineWorkflow(async ({ children }, ctx) => {
  const ids = await Promise.all(Array.from({ length: children }, (_, seed) => ctx.spawn(`leaf-${seed}`, leaf, seed)));
  return ctx.join(ids);
});
