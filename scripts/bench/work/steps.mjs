import { defineWorkflow } from "meta-harness";

export default defineWorkflow(async (steps, ctx) => {
  for (let n = 0; n < steps; n++) await ctx.step("count", () => n);
});
