import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { canOverlay } from "../../src/sandbox/bubblewrap.ts";
import { openSandbox } from "../../src/sandbox/open.ts";
import { project } from "../support/cli.ts";
import { tempFolder, writeFiles } from "../support/folders.ts";
import { needs } from "../support/needs.ts";
import { sandboxSpec } from "../support/sandboxes.ts";

const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin";
const PLACES = /^(XDG_|CARGO_|RUSTUP_|GO[A-Z]|GRADLE_|UV_|PYENV_|VIRTUAL_ENV|CONDA_|JAVA_HOME)/;

/** A home folder of the test's own. Files that start with `#!` are programs, and `-> TARGET` makes a link. */
function homeWith(files, path = []) {
  const home = tempFolder();
  for (const [name, template] of Object.entries(files)) {
    const text = template.replaceAll("~", home);
    mkdirSync(dirname(join(home, name)), { recursive: true });
    if (text.startsWith("-> ")) symlinkSync(text.slice(3), join(home, name));
    else writeFiles(home, { [name]: text });
    if (text.startsWith("#!")) chmodSync(join(home, name), 0o755);
  }
  for (const name of Object.keys(process.env)) if (PLACES.test(name)) vi.stubEnv(name, undefined);
  vi.stubEnv("HOME", home);
  vi.stubEnv("PATH", [...path.map((folder) => join(home, folder)), SYSTEM_PATH].join(":"));
  onTestFinished(() => vi.unstubAllEnvs());
  return home;
}

async function opened(spec, access, files = {}) {
  const folder = tempFolder(files);
  const box = await openSandbox(spec, folder, typeof access === "function" ? access(folder) : access);
  onTestFinished(() => box.close());
  return box;
}

const prints = (file) => `#!/bin/sh\ncat ${file}\n`;

const TOOLCHAINS = {
  ".pyenv/shims/python3": "#!/bin/sh\nexec ~/.pyenv/libexec/pyenv\n",
  ".pyenv/libexec/pyenv": prints("~/.pyenv/versions/$PYENV_VERSION/lib/name"),
  ".pyenv/versions/3.99/lib/name": "pyenv\n",
  "app/.python-version": "3.99\r\n",
  ".nvm/current": "-> versions/v99",
  ".nvm/versions/v99/bin/npm": "-> ../lib/node_modules/npm/cli",
  ".nvm/versions/v99/lib/node_modules/npm/cli": prints("~/.nvm/versions/v99/lib/node_modules/npm/name"),
  ".nvm/versions/v99/lib/node_modules/npm/name": "nvm\n",
  ".local/bin/ruff": "-> ~/.local/share/uv/tools/ruff/bin/ruff",
  ".local/share/uv/tools/ruff/bin/ruff": prints("~/.local/share/uv/tools/ruff/lib/name"),
  ".local/share/uv/tools/ruff/lib/name": "uv\n",
  ".cargo/bin/cargo": "-> rustup",
  ".cargo/bin/rustup": '#!/bin/sh\nmkdir -p "$RUSTUP_HOME/tmp" && cat "$RUSTUP_HOME/toolchains/stable/name"\n',
  ".rustup/toolchains/stable/name": "rustup\n",
  ".asdf/shims/go": "#!/bin/sh\necho ~/.asdf/installs/go\n",
  ".asdf/installs/go/bin/go": prints("~/.asdf/installs/go/src/name"),
  ".asdf/installs/go/src/name": "asdf\n",
  ".asdf/installs/go/lib/time": "",
  ".asdf/installs/go/pkg/tool/compile": "",
  "app/node_modules/.bin/lint": "-> ../lint/cli",
  "app/node_modules/lint/cli": "#!/bin/sh\necho node_modules\n",
};
const PATH = [".pyenv/shims", ".nvm/current/bin", ".local/bin", ".cargo/bin", ".asdf/shims", "", "app"];

const CREDENTIALS = Object.fromEntries(
  `.ssh/id_ed25519 .aws/credentials .netrc .npmrc .cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties
  .nvm/versions/v99/etc/npmrc .local/bin/notes.txt .local/share/uv/credentials/credentials.toml .npm/_logs/debug.log
  .local/share/uv/tools/ruff/pip.conf .config/gh/hosts.yml app/.env app/solution.py app/node_modules/.cache/solution.js
  app/node_modules/meta-harness/fixtures/solution.js`
    .split(/\s+/)
    .map((path) => [path, "planted"]),
);

test("toolchains in the home folder work under bubblewrap, and nothing else of it is in sight", async (context) => {
  const spec = sandboxSpec(context, "bubblewrap");
  const scripts = {
    ".local/bin/deploy": "#!/bin/sh\nDEPLOY_TOKEN=planted-in-a-script\n",
    ".local/share/uv/tools/ruff/bin/activate": "export SERVICE_KEY=planted-in-activate\n",
  };
  const caches = { ".m2/repository/a.jar": "", ".npm/_cacache/index": "", ".cargo/registry/index": "" };
  const home = homeWith({ ...TOOLCHAINS, ...CREDENTIALS, ...scripts, ...caches }, PATH);
  const box = await opened(spec, { project: join(home, "app") });

  expect(await box.exec("python3; npm; ruff; cargo; go; lint")).toMatchObject({
    stdout: "pyenv\nnvm\nuv\nrustup\nasdf\nnode_modules\n",
    stderr: "",
  });
  const search = await box.exec(`grep -Rhsx -e '.*planted.*' -e pyenv ${home} ~ /node_modules`);
  expect(search.stdout).toBe("pyenv\n");
  expect((await box.exec(`touch ${home}/.pyenv/shims/new`)).stderr).toContain("Read-only");
});

test("a cache can be read and written, and the user's own is never changed", async (context) => {
  const spec = sandboxSpec(context, "bubblewrap");
  const home = homeWith({ "go/pkg/mod/dep": "kept\n" });
  const box = await opened(spec, { project: home });

  const first = await box.exec("cd ~/go/pkg/mod; cat dep; echo changed >dep && touch new && cat dep");

  expect(first.stdout).toBe(canOverlay([join(home, "go/pkg/mod")]) ? "kept\nchanged\n" : "kept\n");
  expect((await box.exec("cat ~/go/pkg/mod/*")).stdout).toBe("kept\n");
  expect(readFileSync(join(home, "go/pkg/mod/dep"), "utf8")).toBe("kept\n");
});

test("a bubblewrap without overlays shows caches read-only", async (context) => {
  const spec = sandboxSpec(context, "bubblewrap");
  const real = execFileSync("sh", ["-c", "command -v bwrap"], { encoding: "utf8" }).trim();
  const old = `#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec ${real} "$@"\n`;
  const home = homeWith({ "bin/bwrap": old, ".cache/go-build/00/a": "kept", ".cache/go-build/trim.txt": "0" }, ["bin"]);
  const box = await opened(spec, { project: home });

  const result = await box.exec("cd ~/.cache/go-build; echo 1 >trim.txt && cat 00/a; touch 00/b");

  expect(result).toMatchObject({ stdout: "kept", stderr: expect.stringContaining("Read-only") });
  expect(readFileSync(join(home, ".cache/go-build/trim.txt"), "utf8")).toBe("0");
});

test("packages are found in every node_modules above the code, and a linked one is the candidate's", async (context) => {
  const spec = sandboxSpec(context, "bubblewrap");
  const home = homeWith({
    "repo/node_modules/@scope/far/index.js": 'module.exports = "far"',
    "repo/node_modules/app": "-> ../app",
    "repo/app/node_modules/near/index.js": 'module.exports = require("@scope/far") + " near"',
    "repo/app/index.js": 'module.exports = "original"',
  });
  const access = (copy) => ({ project: join(home, "repo"), shadow: { original: join(home, "repo/app"), copy } });
  const main = 'for (const name of ["@scope/far", "near", "app"]) console.log((await import(name)).default)';
  const box = await opened(spec, access, { "index.js": 'module.exports = "candidate"', "main.mjs": main });

  expect((await box.exec("node main.mjs")).stdout).toBe("far\nfar near\ncandidate\n");
});

describe.each(["subprocess", "bubblewrap"])("a virtual environment under %s", (mode) => {
  test.for([
    ["the project", "app", { "src/shop/agent/__init__.py": "WHO = 'candidate'" }],
    ["a package inside it", "app/src/shop/agent", { "__init__.py": "WHO = 'candidate'" }],
  ])("is used, and a candidate for %s shadows its editable install", async ([, original, files], context) => {
    const spec = sandboxSpec(context, mode);
    needs(context, existsSync("/usr/bin/python3"), "/usr/bin/python3");
    const version = execFileSync("/usr/bin/python3", ["-c", "import sys; print('%d.%d' % sys.version_info[:2])"]);
    const site = `app/.venv/lib/python${String(version).trim()}/site-packages`;
    const home = homeWith({
      "app/.venv/pyvenv.cfg": "home = /usr/bin\n",
      "app/.venv/bin/python": "-> /usr/bin/python3",
      "app/.venv/bin/python3": "-> python",
      [`${site}/installed.py`]: "WHO = 'installed'",
      [`${site}/__editable__.shop-1.pth`]: "~/app/src\n",
      "app/src/shop/__init__.py": "",
      "app/src/shop/agent/__init__.py": "WHO = 'original'",
    });
    const access = (copy) => ({ project: join(home, "app"), shadow: { original: join(home, original), copy } });
    const box = await opened(spec, access, { ...files, ...(original === "app" && { "src/shop/__init__.py": "" }) });

    const result = await box.exec("python3 -c 'import installed, shop.agent as a; print(installed.WHO, a.WHO)'");

    expect(result).toMatchObject({ stdout: "installed candidate\n", stderr: "" });
    // Installers write to the environment that this names.
    expect((await box.exec("printenv VIRTUAL_ENV")).stdout).toBe("");
  });
});

test("doctor says which toolchains were found, and which do not start in the sandbox", async (context) => {
  sandboxSpec(context, "bubblewrap");
  const files = { ...TOOLCHAINS, ".local/bin/java": prints("~/.netrc"), ".netrc": "", ".cargo/registry/index": "" };
  const home = homeWith(files, PATH);

  const { checks } = await project().json("doctor");

  expect(Object.fromEntries(checks.map((check) => [check.name, check]))).toMatchObject({
    auto: { ok: true, detail: "chooses bubblewrap" },
    cargo: { area: "toolchain", ok: true, detail: `${home}/.cargo/bin/cargo: rustup` },
    java: { ok: false, detail: expect.stringContaining("does not start under bubblewrap") },
    caches: { detail: expect.stringContaining(`${home}/.cargo/registry`) },
  });
});
