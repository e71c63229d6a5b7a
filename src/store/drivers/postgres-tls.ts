// `sslmode` as libpq and psql read it. `pg` on its own takes every mode but `disable` for `verify-full`.
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import type pg from "pg";
import { InputError } from "../../base/errors.ts";
import { readText } from "../../base/text.ts";

const MODES = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full", "no-verify"];
const OWN_PARAMETER = /^(sslmode|sslrootcert|sslcert|sslkey|uselibpqcompat)=/;
const LOCAL_HOST = /\/\/(.*@)?(localhost|127\.[\d.]+|\[::1\]|%2f[^/]*|)(:\d+)?(\/|$)/i;

function tlsOptions(mode: string, setting: (name: string) => string | undefined): ConnectionOptions {
  const inHome = (name: string): string | undefined => {
    const path = join(homedir(), ".postgresql", name);
    return existsSync(path) ? path : undefined;
  };
  const read = (path: string | undefined): string | undefined => path && readText(path);
  const root = setting("sslrootcert") ?? inHome("root.crt");
  const own = {
    cert: read(setting("sslcert") ?? inHome("postgresql.crt")),
    key: read(setting("sslkey") ?? inHome("postgresql.key")),
  };
  // Anyone can get a certificate from a public authority, so with those the host's name is always checked.
  if (root === "system" || (root === undefined && mode.startsWith("verify-"))) return own;
  if (root === undefined || mode === "no-verify") return { ...own, rejectUnauthorized: false };
  return { ...own, ca: read(root), ...(mode !== "verify-full" && { checkServerIdentity: () => undefined }) };
}

/** The ways to connect that the URL allows, in the order in which to try them. */
export function waysToConnect(url: string): pg.ClientConfig[] {
  const [address = "", query = ""] = url.split(/\?(.*)/s);
  const given = new URLSearchParams(query);
  if (given.has("ssl") && !given.has("sslmode")) return [{ connectionString: url }];
  const setting = (name: string): string | undefined =>
    given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
  const unstated = LOCAL_HOST.test(address) && !given.has("host") ? "allow" : "prefer";
  // A URL that names a certificate means to use it.
  const namesFile = ["sslrootcert", "sslcert"].some((name) => given.has(name));
  const mode = setting("sslmode") ?? (namesFile || setting("sslnegotiation") === "direct" ? "verify-full" : unstated);
  if (!MODES.includes(mode)) {
    throw new InputError(
      "bad_database",
      `sslmode is one of ${MODES.slice(0, -1).join(", ")}, not ${JSON.stringify(mode)}.`,
    );
  }
  const rest = query.split("&").filter((parameter) => !OWN_PARAMETER.test(parameter) && !parameter.startsWith("ssl="));
  const connectionString = `${address}?${rest.join("&")}`;
  const plain = { connectionString, ssl: false };
  if (mode === "disable") return [plain];
  const encrypted = { connectionString, ssl: tlsOptions(mode, setting) };
  if (mode === "allow") return [plain, encrypted];
  return mode === "prefer" ? [encrypted, plain] : [encrypted];
}
