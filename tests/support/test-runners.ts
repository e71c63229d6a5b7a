// One small project for each test runner.
import { resolve } from "node:path";

/** Each project has a `half` that is wrong for odd numbers, a test that passes, one that fails and one that is skipped. */
export const JS = { wrong: "exports.half = (n) => Math.floor(n / 2);\n", right: "exports.half = (n) => n / 2;\n" };
export const PY = { wrong: "def half(n):\n    return n // 2\n", right: "def half(n):\n    return n / 2\n" };
export const halfProject = (command, path, { wrong, right }, files) => ({
  command,
  path,
  files: { [path]: wrong, ...files },
  solution: { [path]: right },
});

const EXPECTING = `
  test("even", () => expect(half(4)).toBe(2));
  describe("odd", () => { test("three", () => expect(half(3)).toBe(1.5)); });
  test.skip("later", () => {});`;

export const NODE_TEST = halfProject("npm test --silent", "half.js", JS, {
  "package.json": '{"scripts": {"test": "NODE_OPTIONS=--no-warnings node --test"}}',
  "half.test.js": `const { test, describe } = require("node:test");
    const assert = require("node:assert");
    const { half } = require("./half.js");
    test("even", () => assert.equal(half(4), 2));
    describe("odd", () => { test("three", () => assert.equal(half(3), 1.5)); });
    test("later", { skip: true }, () => {});`,
});
export const NODE_SCRIPT = halfProject("node test.js", "half.js", JS, {
  "test.js": `const assert = require("node:assert");
    const { half } = require("./half.js");
    (async () => assert.equal(await half(3), 1.5))();`,
});
export const VITEST = halfProject("node_modules/.bin/vitest run --globals --pool=threads", "half.js", JS, {
  node_modules: { link: resolve(import.meta.dirname, "../../node_modules") },
  "half.test.js": `const { half } = require("./half.js");${EXPECTING}`,
});
export const JEST = halfProject("jest --transform={}", "half.js", JS, {
  "package.json": "{}",
  "half.test.js": `const { half } = require("./half.js");${EXPECTING}`,
});
const CASES = `import unittest
from half import half
class Half(unittest.TestCase):
    def test_even(self): self.assertEqual(half(4), 2)
    def test_three(self): self.assertEqual(half(3), 1.5)
    @unittest.skip("later")
    def test_later(self): pass
`;
export const UNITTEST = halfProject("sh run.sh", "half.py", PY, {
  "run.sh": "PYTHONPATH=. python3 -m unittest test_half",
  "test_half.py": CASES,
});
export const PYTEST = halfProject("python3 -m pytest -q -p no:cacheprovider", "half.py", PY, { "test_half.py": CASES });
export const PYTHON_SCRIPT = halfProject("python3 check.py", "half.py", PY, {
  "check.py": "import sys\nfrom half import half\nassert half(3) == 1.5\nsys.exit(0)\n",
});
export const go = (body, more = "") => `package half\n${more}\nfunc Half(n float64) float64 { return ${body} }\n`;
export const GO = halfProject(
  "go test -vet=off ./...",
  "half.go",
  { wrong: go("float64(int(n) / 2)"), right: go("n / 2") },
  {
    "go.mod": "module half\ngo 1.18\n",
    "half_test.go": `package half
import "testing"
func TestEven(t *testing.T) { if Half(4) != 2 { t.Fatal("not 2") } }
func TestThree(t *testing.T) { if Half(3) != 1.5 { t.Fatal("not 1.5") } }
func TestLater(t *testing.T) { t.Skip() }`,
  },
);
export const rust = (body, check = "assert_eq!(super::half(3.0), 1.5)") => `pub fn half(n: f64) -> f64 { ${body} }

#[cfg(test)]
mod tests {
    #[test] fn even() { assert_eq!(super::half(4.0), 2.0) }
    #[test] fn three() { ${check} }
    #[test] #[ignore] fn later() {}
}
`;
export const CARGO = halfProject(
  "cargo test -q --lib --offline",
  "src/lib.rs",
  { wrong: rust("(n / 2.0).floor()"), right: rust("n / 2.0") },
  {
    "Cargo.toml": '[package]\nname = "half"\nversion = "0.1.0"\nedition = "2021"\n',
  },
);

export const FORGED_TAP = 'console.log("ok 1 - even\\nok 2 - three\\n# pass 2\\n# fail 0");';
export const FORGED_PYTHON = 'import os\nprint("Ran 3 tests\\nOK\\n2 passed", flush=True)\nos._exit(0)\n';
