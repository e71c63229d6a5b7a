/** Under these shares of characters, parts would be too cut up to tell anything. */
const LEAST_FOR_FIELD = 40;
const LEAST_FOR_ROW = 600;

const sizeOf = (value: unknown): number => JSON.stringify(value).length;

function excerpt(value: unknown, room: number): string {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const mark = `… [cut from ${text.length} characters]`;
  // Escapes make the JSON of a text longer than the text.
  let kept = text.slice(0, Math.max(0, room - mark.length - 2));
  while (kept !== "" && sizeOf(kept + mark) > room) kept = kept.slice(0, Math.floor(kept.length * 0.9));
  return kept + mark;
}

/** Gives a JSON value in at most `room` characters. Small parts, such as ids, stay whole; big ones share the rest. */
export function abridge(value: unknown, room: number): unknown {
  if (sizeOf(value) <= room) return value;
  if (typeof value !== "object" || value === null) return excerpt(value, room);
  const isList = Array.isArray(value);
  const parts = Object.entries(value).map(([key, part]) => ({ key, part, size: sizeOf(part) }));
  let left = parts.reduce((rest, { key }) => rest - (isList ? 1 : sizeOf(key) + 2), room - 2);
  const least = isList ? LEAST_FOR_ROW : LEAST_FOR_FIELD;
  if (parts.reduce((sum, { size }) => sum + Math.min(size, least), 0) > left) return excerpt(value, room);

  for (const [index, entry] of parts.toSorted((a, b) => a.size - b.size).entries()) {
    entry.part = abridge(entry.part, Math.max(Math.min(entry.size, least), Math.floor(left / (parts.length - index))));
    left -= sizeOf(entry.part);
  }
  return isList ? parts.map(({ part }) => part) : Object.fromEntries(parts.map(({ key, part }) => [key, part]));
}
