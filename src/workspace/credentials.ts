// Which files of a user's folder hold credentials, and so are not stored. A project says what is private by having git
// ignore it; what it commits, such as a key for its tests, is kept.
import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { withoutSecrets } from "../base/secrets.ts";
import { decodeLoosely } from "../base/text.ts";

const rulesOf = (text: string): Ignore => ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
const named = (names: string): Ignore => rulesOf(names.split(/\s+/).join("\n"));

const ALWAYS = /(^|\/)\.env(\.local|\.[^/]*\.local)?$/;

const LIKELY = named(`.env.* *.env .envrc .dev.vars .npmrc .yarnrc.yml .pypirc .netrc .pgpass .git-credentials .htpasswd
  id_rsa id_dsa id_ecdsa id_ed25519 *.key *.p12 *.pfx *.jks *.keystore *.tfvars *.tfstate *.tfstate.* kubeconfig
  credentials credentials.json client_secret*.json service-account*.json token.json secrets.json secrets.toml
  secrets.yaml secrets.yml secrets/ .secrets .ssh/ .aws/ !.env/ !*.env/ !credentials/`);

/** Git ignores these too, but they are other people's code, whose sample keys and certificates it needs. */
const DEPENDENCIES = /(^|\/)(node_modules|site-packages|vendor)\//;

const PRIVATE_KEY = /^-----BEGIN [A-Z ]*PRIVATE KEY/m;
/** A variable in capitals with any long value, or another setting whose value has a digit, unlike code. */
const SECRET_SETTINGS = [
  /(KEY|TOKEN|SECRET|PASSWORD)\w{0,20}=["']?[\w+-][\w+/-]{7}/,
  /(key|token|secret|password|auth)\w{0,20}["']? ?[=:] ?["']?(?=[\w+/-]{0,64}\d)[\w+/-]{8}/i,
];
const GIT_LOGIN = /extraheader|https?:\/\/[^\s/]*(:|\w{20})[^\s/]*@/i;
const MAX_BYTES = 64 * 1024;

/** "" for anything but a small file that can be read. */
export function smallText(path: string, maxBytes = MAX_BYTES): string {
  try {
    const stat = statSync(path);
    return stat.isFile() && stat.size <= maxBytes ? decodeLoosely(readFileSync(path)) : "";
  } catch {
    return "";
  }
}

const holdsKey = (text: string): boolean => withoutSecrets(text) !== text;

/** Stricter than `holdsKey`: any setting whose name says that it is secret counts. */
export const holdsCredential = (text: string): boolean =>
  text !== "" && !text.includes("\0") && (holdsKey(text) || SECRET_SETTINGS.some((pattern) => pattern.test(text)));

interface GitRules {
  folder: string;
  rules: Ignore;
}

/** Git itself is not run: a folder's own `.git/config` can make it run any command. */
function rulesIn(folder: string): GitRules[] {
  const everywhere = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git/ignore");
  const ofRepository = existsSync(join(folder, ".git")) ? [everywhere, join(folder, ".git/info/exclude")] : [];
  const texts = [...ofRepository, join(folder, ".gitignore")].map((path) => smallText(path, 16 * MAX_BYTES));
  return ofRepository.length > 0 || texts.some(Boolean) ? [{ folder, rules: rulesOf(texts.join("\n")) }] : [];
}

/** `chain` has the innermost first, which decides. */
function isIgnored(chain: readonly GitRules[], path: string, suffix = ""): boolean {
  for (const { folder, rules } of chain) {
    if (path === folder) continue;
    const { ignored, unignored } = rules.test(relative(folder, path) + suffix);
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The rules from above a folder. A folder that they ignore as a whole is no part of that repository. */
function rulesAbove(root: string): GitRules[] {
  const chain: GitRules[] = [];
  for (let folder = root; !existsSync(join(folder, ".git")); folder = dirname(folder)) {
    if (folder === dirname(folder)) break;
    chain.push(...rulesIn(dirname(folder)));
  }
  return isIgnored(chain, root, "/") ? [] : chain;
}

/** Gives the test for a file, by its path from `root`. */
export function credentialsIn(root: string): (path: string) => boolean {
  const chains = new Map<string, GitRules[]>();
  function chainOf(folder: string): GitRules[] {
    const chain = chains.get(folder) ?? [
      ...rulesIn(folder),
      ...(folder === root ? rulesAbove(root) : chainOf(dirname(folder))),
    ];
    chains.set(folder, chain);
    return chain;
  }
  return (path) => {
    if (ALWAYS.test(path)) return true;
    if (DEPENDENCIES.test(path)) return false;
    const file = join(root, path);
    if (/(^|\/)\.git\//.test(path)) return path.endsWith("/config") && GIT_LOGIN.test(smallText(file));
    const chain = chainOf(dirname(file));
    if (chain.length === 0) {
      const text = LIKELY.ignores(path) || path.endsWith(".pem") ? smallText(file) : "";
      return !/\.(example|sample|template)$/.test(path) && holdsCredential(text);
    }
    if (!isIgnored(chain, file)) return false;
    if (LIKELY.ignores(path)) return true;
    // Build output may quote a sample key, so in an ignored folder only a key's own file counts.
    return isIgnored(chain, dirname(file), "/") ? PRIVATE_KEY.test(smallText(file)) : holdsKey(smallText(file));
  };
}
