import { InputError } from "../base/errors.ts";
import { resolveSandbox } from "../sandbox/open.ts";
import type { SandboxSpec } from "../sandbox/sandbox.ts";
import type { Setup, SetupRequest } from "./evaluator.ts";

/** The sandbox that was asked for, else an earlier run's, else `auto`. `subprocess` is never inherited: it is a choice. */
export function trialSandbox(
  request: SetupRequest,
  base: Setup | undefined,
  trust: { fixture?: boolean } = {},
): Promise<SandboxSpec> {
  const inherited = request.sandbox || request.image || base?.sandbox.mode === "subprocess" ? undefined : base?.sandbox;
  const { sandbox: mode = inherited?.mode, image = inherited?.image } = request;
  if (image && (mode === "subprocess" || mode === "bubblewrap")) {
    throw new InputError("bad_sandbox", `--image needs --sandbox docker, not ${mode}.`);
  }
  return resolveSandbox({ mode, ...(image && { image }) }, trust);
}
