import { execFileSync } from "node:child_process";
import { chownSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { execa } from "execa";

const DEBIAN = "/usr/lib/postgresql";

/** The folder with `initdb`, if there is one. */
export const postgresBin = [
  ...(process.env.PATH ?? "").split(delimiter),
  ...(existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : []),
].find((folder) => existsSync(join(folder, "initdb")));

/** Postgres and PgBouncer refuse to run as root. */
export function unprivileged() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  return { uid: id("-u"), gid: id("-g") };
}

export function freePort() {
  return new Promise((resolve) => {
    const server = createServer().listen(0, "127.0.0.1", () => {
      const { port } = server.address();
      server.close(() => resolve(port));
    });
  });
}

/** A server of the caller's own, on loopback, that it may crash. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "mh-pg-"));
  const user = unprivileged();
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const port = await freePort();
  const run = (program, ...args) =>
    execa(join(postgresBin, program), ["-D", join(folder, "data"), ...args], { ...user, cwd: folder });
  const start = () =>
    run("pg_ctl", "start", "-w", "-l", "log", "-o", `-p ${port} -k ${folder} -c listen_addresses=127.0.0.1`);
  const crash = () => run("pg_ctl", "stop", "-m", "immediate");
  await run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync");
  await start();
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    pid: () => Number.parseInt(readFileSync(join(folder, "data/postmaster.pid"), "utf8"), 10),
    restart: () => crash().then(start),
    async remove() {
      await crash().catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
