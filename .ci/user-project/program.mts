// A user's program, which is type-checked against the installed package.
import { type Branch, connect, defineHarness, defineWorkflow } from "meta-harness";

export const harness = defineHarness({});
export const doubling = defineWorkflow((input: number, ctx) => ctx.step("double", () => input * 2));

const client = connect();
const branch: Branch = await client.invoke("graph.ts", { total: 1 });
await client.close();
if (branch.status !== "completed") throw new Error(`The workflow is ${branch.status}.`);

// @ts-expect-error An unresolved declaration would make this `any`.
export const wrong: number = branch.status;
