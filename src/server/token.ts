import { InputError } from "../base/errors.ts";

export function tokenFromEnvironment(): string | undefined {
  const token = process.env.META_HARNESS_TOKEN?.trim() || undefined;
  if (token === undefined || /^[ -~]+$/.test(token)) return token;
  throw new InputError("bad_token", "META_HARNESS_TOKEN travels in a header, so it must be printable ASCII.");
}
