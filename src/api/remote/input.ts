import { z } from "zod";
import { InputError } from "../../base/errors.ts";

const MOST_PROBLEMS = 3;

/** Throws an `InputError` whose message starts with `what` and names each bad field. */
export function parsed<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  what: string,
  code = "bad_request",
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, MOST_PROBLEMS)
    .map(({ path, message }) => [path.join("."), message].filter(Boolean).join(": ").slice(0, 300));
  throw new InputError(code, `${what}: ${problems.join("; ")}.`);
}

/** An object that refuses any other key, and says which it takes. */
export const only = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `${JSON.stringify(issue.keys[0]?.slice(0, 60))} cannot be set here. The keys are: ${Object.keys(shape).join(", ")}`
        : undefined,
  }) as z.ZodObject<Shape, z.core.$strict>;

export const jsonObject = z.record(z.string(), z.unknown());
