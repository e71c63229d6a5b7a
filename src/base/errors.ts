/** Programs match on `code`; the message names the cause and what to do about it. */
export class MetaHarnessError extends Error {
  override name = "MetaHarnessError";

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Bad input or usage, found before any work was queued: exit status 2, or HTTP 4xx. */
export class InputError extends MetaHarnessError {
  override name = "InputError";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
