import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { Pool } from "../../src/sim/pool.ts";

const folder = join(import.meta.dirname, "corpus");
const pool = new Pool(1);
afterAll(() => pool.close());

test.for(readdirSync(folder))("%s stays fixed, as its seed and as it was shrunk", async (file) => {
  const { scenario } = JSON.parse(readFileSync(join(folder, file), "utf8"));
  for (const replayed of [scenario, scenario.seed]) {
    expect((await pool.run("trace", replayed, undefined)).violations).toEqual([]);
  }
});
