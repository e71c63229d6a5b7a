// A step workflow: sections are written by children, and a person approves the draft.
//   meta-harness run examples/steps/article.ts --run-name article --input '{"topics": ["tides", "moons"]}'
//   meta-harness answer article true
//   meta-harness fork article@2 --mod steps.draft="A better draft"
import { currentBranch, defineWorkflow } from "meta-harness";

const section = defineWorkflow((topic: string, ctx) =>
  ctx.step("write", () => `All about ${topic}.`, { retries: 3, timeoutMs: 60_000 }),
);

export default defineWorkflow(async (input: { topics: string[] }, ctx) => {
  const children = await Promise.all(input.topics.map((topic) => ctx.spawn(topic, section, topic)));
  const sections = await ctx.join<string>(children);
  const draft = await ctx.step("draft", () => sections.join(" "));
  if (!(await ctx.ask<boolean>("approve", { draft }))) return null;
  await ctx.sleep("embargo", 500);
  // A step can run again after a crash. An outside service that is given this key acts only once.
  return ctx.step("publish", () => ({ text: draft, receipt: currentBranch().idempotencyKey }));
});
