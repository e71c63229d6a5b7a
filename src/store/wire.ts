const snakeCase = (key: string): string => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** A record as the CLI, the server and files show it. Only its own keys are renamed: what they hold is the user's. */
export function toWire(record: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [snakeCase(key), value ?? null]));
}

function readable(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  if (original instanceof Uint8Array) {
    return Buffer.from(original.buffer, original.byteOffset, original.byteLength).toString("base64");
  }
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64");
  if (typeof value === "bigint" || value instanceof RegExp) return String(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value instanceof Map || value instanceof Set) return [...value];
  // A message reads the same whether or not LangChain, with its own `toJSON`, is loaded.
  if (typeof original === "object" && original !== null && "lc_kwargs" in original) {
    return Object.fromEntries(Object.entries(original).filter(([field]) => !field.startsWith("lc_")));
  }
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return value;
}

/** JSON for people and scripts, of any value that the store can hold. Unlike the codec it is lossy. */
export function toJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, readable, indent) ?? "null";
}
