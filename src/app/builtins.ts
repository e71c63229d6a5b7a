import type { Builtin } from "../runtime/workflow.ts";

export const BUILTINS: readonly Builtin[] = [];
