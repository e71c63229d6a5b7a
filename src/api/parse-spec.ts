import { z } from "zod";
import { InputError } from "../base/errors.ts";
import type { Field, Fields, SpecOf } from "./spec.ts";

/** A list may be given as its one item, and a share of the tasks as a number. */
const text = z.union([z.string(), z.number().transform(String)]);

export function shapeOfField(field: Field): z.ZodType {
  switch (field.type) {
    case "text":
      return text;
    case "list":
      return z.union([z.array(z.string()), z.string().transform((one) => [one])]);
    case "choice":
      return z.enum(field.choices);
    case "whole":
      return z
        .int()
        .min(field.least)
        .max(field.most ?? Number.MAX_SAFE_INTEGER);
    case "amount":
      return z
        .number()
        .min(0)
        .max(field.most ?? Number.MAX_SAFE_INTEGER);
    case "share":
      return z.number().min(0).lt(1);
    case "switch":
      return z.boolean();
  }
}

export function shapeOf<Of extends Fields>(fields: Of): z.ZodType<SpecOf<Of>> {
  const shapes = Object.entries(fields).map(([name, field]) => [
    name,
    shapeOfField(field).describe(field.help).optional(),
  ]);
  return z.strictObject(Object.fromEntries(shapes)) as z.ZodType<SpecOf<Of>>;
}

export function parseSpec<Of extends Fields>(fields: Of, given: unknown): SpecOf<Of> {
  const parsed = shapeOf(fields).safeParse(given ?? {});
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  const known = issue?.code === "unrecognized_keys" ? ` The fields are: ${Object.keys(fields).join(", ")}.` : "";
  throw new InputError("bad_spec", `${issue?.path.join(".") || "The spec"}: ${issue?.message}.${known}`);
}
