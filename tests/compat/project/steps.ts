import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { currentBranch, defineWorkflow } from "meta-harness";

const section = defineWorkflow((topic: string, ctx) => ctx.step("write", () => `All about ${topic}.`));
const draftFile = () => join(currentBranch().workspace, "draft.txt");

export default defineWorkflow(async (input: { topic: string }, ctx) => {
  const [text] = await ctx.join<string>([await ctx.spawn("section", section, input.topic)]);
  const draft = await ctx.step("draft", () => {
    writeFileSync(draftFile(), String(text));
    return { title: "First", by: currentBranch().id, at: new Date(0), tags: new Set(["a"]), body: "ü\0".repeat(5_000) };
  });
  const answer = await ctx.ask("approve", { title: draft.title });
  return ctx.step("publish", () => ({ ...draft, answer, file: readFileSync(draftFile(), "utf8") }));
});
