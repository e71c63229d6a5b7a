import { z } from "@hono/zod-openapi";
import type { Page } from "../runtime/client-api.ts";

export const wholeNumber = z.coerce.number().int().min(0);

export const PAGE = { limit: wholeNumber.min(1).max(1_000).default(100), offset: wholeNumber.default(0) };

export const pageOf = (key: string, row: z.ZodType): z.ZodObject =>
  z.object({ [key]: z.array(row), next_offset: z.int().nullable().describe("Null on the last page") });

/** Reads one row more than it gives, to know whether a page follows. */
export async function paged<Row>(
  key: string,
  { limit, offset }: Required<Page>,
  source: readonly Row[] | ((page: Page) => Promise<Row[]>),
  present: (row: Row) => unknown = (row) => row,
): Promise<Record<string, unknown>> {
  const rows =
    typeof source === "function"
      ? await source({ limit: limit + 1, offset })
      : source.slice(offset, offset + limit + 1);
  return { [key]: rows.slice(0, limit).map(present), next_offset: rows.length > limit ? offset + limit : null };
}
