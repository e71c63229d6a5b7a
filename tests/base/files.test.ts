import { readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, test, vi } from "vitest";
import { parseJson, parseJsonRecords, stringifyJson } from "../../src/base/json.ts";
import { streamOutput, writeOutput } from "../../src/base/output.ts";
import { secretIn, withoutSecrets } from "../../src/base/secrets.ts";
import { decodeText, readText } from "../../src/base/text.ts";
import { tempFolder } from "../support/folders.ts";

afterEach(() => vi.unstubAllEnvs());

describe("a user's text", () => {
  test("reads the same with a byte order mark, any line ends, or gzip", () => {
    for (const text of ["\ufeffé\nb\n", "é\r\nb\r\n", "é\rb\r"]) {
      expect(decodeText(Buffer.from(text), "f")).toBe("é\nb\n");
    }
    const path = join(tempFolder(), "rows.jsonl.gz");
    writeFileSync(path, gzipSync("é\n"));
    expect(readText(path)).toBe("é\n");
  });

  test("in another encoding is refused with the file and the cause", () => {
    expect(() => decodeText(Buffer.from("a\ncafé", "latin1"), "f")).toThrow(/^f .* line 2 .*Windows-1252/);
    for (const text of ["\ufeffA=1", "A=1"]) {
      expect(() => decodeText(Buffer.from(text, "utf16le"), "f")).toThrow(/^f .*UTF-16/);
    }
  });
});

describe("a user's JSON", () => {
  test("keeps every digit of an integer past 2^53, in and out", () => {
    const text =
      '{"id":9007199254740993,"low":[-12345678901234567890],"text":"a 9007199254740993","n":9007199254740991}';
    const value = parseJson(text, "f");
    expect(value).toEqual({
      id: 9007199254740993n,
      low: [-12345678901234567890n],
      text: "a 9007199254740993",
      n: 9007199254740991,
    });
    expect(stringifyJson(value)).toBe(text);
    expect(parseJson("[0.12345678901234567890, 12345678901234567.5]", "f")).toEqual([
      0.12345678901234568, 12345678901234568,
    ]);
  });

  test.each([
    ['{"a": "NaN,]",\n"b": NaN}', /^f, line 2: .*NaN is no JSON value/],
    ['{"a": [1,\n]}', /line 1: .*trailing comma/],
    ['{"a": 1},', /trailing comma/],
    ["{'a': 1}", /single quotes/],
    ['{"a":\u00a01}', /no-break space/],
    ["{\u201ca\u201d: 1}", /curly quote/],
    ['{"a": None}', /None is no JSON value/],
    ['// why\n{"a": 1}', /line 1: .*comment/],
    ['{"a": 1', /closing bracket is missing/],
    ['{"a": 1\n"b": 2}', /line 2: .*expected ','/],
    ["", /empty/],
  ])("%j is refused with its cause", (text, cause) => {
    expect(() => parseJson(text, "f")).toThrow(cause);
  });

  test("as lines or as one list gives the same records", () => {
    for (const text of ['{"a":1}\n\n{"a":2}\n', '[\n {"a":1},\n {"a":2}\n]']) {
      expect(parseJsonRecords(text, "f").map(({ value }) => value)).toEqual([{ a: 1 }, { a: 2 }]);
    }
    expect(() => parseJsonRecords('{"a":1}\n{"a":NaN}', "f")).toThrow(/^f, line 2: .*NaN/);
    expect(() => parseJsonRecords('{"a":1}\n3', "f")).toThrow(/^f, line 2: not a JSON object/);
  });
});

describe("secrets", () => {
  test("are replaced by their names, in any spelling, and ordinary words are left", () => {
    vi.stubEnv("MY_API_KEY", "abc/def+ghi=jkl");
    vi.stubEnv("DATABASE_URL", "postgres://app:s3cret-pw@db/app");
    vi.stubEnv("PGPASSWORD", "postgres");
    vi.stubEnv("TOKENIZER", "bert-base-uncased");
    const said = ["abc/def+ghi=jkl", "?k=abc%2Fdef%2Bghi%3Djkl", process.env.DATABASE_URL, "bert-base-uncased"];
    expect(withoutSecrets({ said })).toEqual({
      said: ["[MY_API_KEY]", "?k=[MY_API_KEY]", "postgres://app:[DATABASE_URL]@db/app", "bert-base-uncased"],
    });
    expect(secretIn("key = 'abc/def+ghi=jkl'")).toBe("MY_API_KEY");
  });

  test("leave an error's class, fields and cause as they were", () => {
    vi.stubEnv("MY_API_KEY", "abc/def+ghi=jkl");
    class Refused extends Error {}
    const cause = new Error("sent abc/def+ghi=jkl");
    const thrown = Object.assign(new Refused("bad key abc/def+ghi=jkl", { cause }), { status: 401 });
    const cleaned = withoutSecrets(thrown);
    expect(cleaned).toBeInstanceOf(Refused);
    expect(cleaned).toMatchObject({
      message: "bad key [MY_API_KEY]",
      status: 401,
      cause: { message: "sent [MY_API_KEY]" },
    });
    expect(cleaned.stack).not.toContain("ghi");
    expect(thrown.message).toContain("ghi");
  });

  test("that are in no variable are known by their form", () => {
    const text = `redis://:pw@host sk-ant-${"a".repeat(30)} http://host:80/a@b`;
    expect(withoutSecrets(text)).toBe("redis://:[password]@host [key] http://host:80/a@b");
    expect(secretIn(text)).toBeUndefined();
  });
});

describe("an output file", () => {
  test("replaces our own earlier output, and nothing else", () => {
    const folder = tempFolder();
    const [ours, theirs, link] = ["ours", "theirs", "link"].map((name) => join(folder, name)) as [
      string,
      string,
      string,
    ];
    writeFileSync(theirs, "notes");
    symlinkSync(theirs, link);
    const options = { replaces: /^page/, private: true };
    writeOutput(ours, "page 1", options);
    writeOutput(ours, "page 2", options);
    for (const path of [theirs, link, folder]) expect(() => writeOutput(path, "page", options)).toThrow(path);
    expect([readFileSync(ours, "utf8"), readFileSync(theirs, "utf8")]).toEqual(["page 2", "notes"]);
    expect(statSync(ours).mode & 0o777).toBe(0o600);
  });

  test("leaves nothing when its writer fails, and removes what a killed writer left", async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, "out.99999999.partial"), "half");
    const failing = streamOutput(join(folder, "out"), async () => {
      throw new Error("lost the database");
    });
    await expect(failing).rejects.toThrow("lost the database");
    expect(readdirSync(folder)).toEqual([]);
  });
});
