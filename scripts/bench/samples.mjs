export const shown = (value) => Number(value.toPrecision(3)).toLocaleString("en-US", { maximumFractionDigits: 6 });

/** What each case measured, round by round. A figure that was not measured is NaN. */
export class Samples {
  #byCase = new Map();

  add(name, figures) {
    this.#byCase.set(name, [...(this.#byCase.get(name) ?? []), figures]);
  }

  #sorted(name, measure) {
    return (this.#byCase.get(name) ?? []).flatMap((figures) => figures[measure] ?? []).sort((a, b) => a - b);
  }

  median(name, measure) {
    const values = this.#sorted(name, measure);
    return values[values.length >> 1] ?? Number.NaN;
  }

  ratio(measure, top, bottom) {
    return this.median(top, measure) / this.median(bottom, measure);
  }

  /** The median, with the least and the most. */
  range(name, measure) {
    const values = this.#sorted(name, measure);
    if (values.length < 2) return this.median(name, measure);
    return `${shown(this.median(name, measure))} (${shown(values[0])}–${shown(values.at(-1))})`;
  }

  /** Every figure, a line for each case. */
  lines() {
    return [...this.#byCase].map(([name, [first]]) => {
      const figures = Object.keys(first).map((key) => {
        const figure = this.range(name, key);
        return `${key} ${typeof figure === "number" ? shown(figure) : figure}`;
      });
      return `${name}: ${figures.join(", ")}`;
    });
  }
}
