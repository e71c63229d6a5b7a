/** A class whose instances are stored as their own fields, apart from LangChain's `lc_` bookkeeping. */
export interface StoredClass {
  name: string;
  prototype: object;
  revive(fields: Record<string, unknown>): object;
}

const byPrototype = new Map<object, StoredClass>();
const byName = new Map<string, StoredClass>();
let recogniseTwin: ((value: object) => string | undefined) | undefined;

/** `recognise` names instances that come from another copy of the same library. */
export function registerClasses(classes: readonly StoredClass[], recognise: typeof recogniseTwin): void {
  for (const stored of classes) {
    byPrototype.set(stored.prototype, stored);
    byName.set(stored.name, stored);
  }
  recogniseTwin = recognise;
}

export function classNameOf(value: object, prototype: object): string | undefined {
  return byPrototype.get(prototype)?.name ?? recogniseTwin?.(value);
}

/** Where the library is not loaded, as in `show` and `fork`, a stand-in holds the fields and is stored as it was. */
export function classNamed(name: string): StoredClass {
  let stored = byName.get(name);
  if (!stored) {
    const { prototype } = { [name]: class {} }[name] as { prototype: object };
    stored = { name, prototype, revive: (fields) => Object.assign(Object.create(prototype), fields) };
    byPrototype.set(prototype, stored);
    byName.set(name, stored);
  }
  return stored;
}
