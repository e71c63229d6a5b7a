// The filesystem that bubblewrap builds for a command: the system's programs, the user's toolchains and their caches,
// what the caller asked for, and four private folders. Everything else of the host is absent.
import { existsSync, lstatSync, mkdirSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { assetPath } from "../base/assets.ts";
import { mergedNodeModules, NODE_CACHES, pythonPath, shadowOf } from "./imports.ts";
import { isWithin, type Mount, masksFor, pathThrough, readOnlyMounts, realPaths } from "./mounts.ts";
import { namesIn, SYSTEM_FOLDERS } from "./programs-on-path.ts";
import { type Access, OURS, WORKSPACE_MOUNT } from "./sandbox.ts";
import { writeNodeShim } from "./scratch.ts";
import { type Cache, GO_BUILD_CACHE, type Toolchains } from "./toolchains.ts";

/** The rest of /etc may hold secrets that root can read without any capability. */
const SETTINGS = [
  "alternatives",
  "ld.so.cache",
  "passwd",
  "group",
  "nsswitch.conf",
  "hosts",
  "ssl/certs",
  "ssl/openssl.cnf",
  "pki/tls/certs",
  "pki/ca-trust",
  "maven/m2.conf",
  "maven/logging",
];
const HOME = "/home/sandbox";
const SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/** Tools then use their caches, and do not wait for a network that is not there. */
const OFFLINE = { CARGO_NET_OFFLINE: "true", GOPROXY: "off", UV_OFFLINE: "1", npm_config_offline: "true" };

/** The arguments for one mount or link. The last is its path inside. */
type Step = string[];

const placeOf = (step: Step): string => step.at(-1) as string;

/** Outer paths first, or one mount would cover another. */
export const outerFirst = (steps: Step[]): string[] =>
  steps.toSorted((a, b) => placeOf(a).length - placeOf(b).length).flat();

export const systemSteps = (): Step[] =>
  SYSTEM_FOLDERS.filter((path) => existsSync(path)).map((path) =>
    lstatSync(path).isSymbolicLink() ? ["--symlink", readlinkSync(path), path] : ["--ro-bind", path, path],
  );

function settingsSteps(network: boolean): Step[] {
  const ofJava = namesIn("/etc").filter((name) => /^java(-|$)/.test(name));
  const passwords = realPaths(ofJava.map((name) => `/etc/${name}/management/jmxremote.password`));
  const paths = [...SETTINGS, ...ofJava, ...(network ? ["resolv.conf"] : [])].map((name) => `/etc/${name}`);
  return [
    ...paths.filter((path) => existsSync(path)).map((path) => ["--ro-bind", path, path]),
    ...passwords.map((path) => ["--ro-bind", "/dev/null", path]),
  ];
}

/** A toolchain keeps its path, which its scripts name, unless that path is where the sandbox has its workspace. */
const relocated = (path: string): string => (isWithin(path, WORKSPACE_MOUNT) ? `${OURS}/host${path}` : path);

/**
 * Empty folders over the places inside a writable folder where something is mounted. Without them, one command could
 * swap a mount point's parent for a link, and bubblewrap would follow it when it starts the next.
 */
function coversIn(writable: readonly string[], steps: readonly Step[]): string[] {
  const covers = steps.map(placeOf).flatMap((place) => {
    const folder = writable.find((candidate) => isWithin(dirname(place), candidate) && dirname(place) !== candidate);
    return folder ? join(folder, place.slice(folder.length).split("/")[1] as string) : [];
  });
  return [...new Set(covers)].filter((cover) => !steps.some((step) => placeOf(step) === cover));
}

function cacheSteps({ from, inHome }: Cache, own: string, hasOverlays: boolean): Step[] {
  if (hasOverlays) return [["--overlay-src", from, "--tmp-overlay", relocated(from)]];
  const steps = [["--ro-bind", from, relocated(from)]];
  if (inHome !== GO_BUILD_CACHE || !existsSync(join(from, "trim.txt"))) return steps;
  // Go does without writing to its cache, but for this note of when it last trimmed it.
  writeFileSync(join(own, "trim.txt"), String(Math.floor(Date.now() / 1000)));
  return [...steps, ["--bind", join(own, "trim.txt"), join(relocated(from), "trim.txt")]];
}

interface Request {
  folder: string;
  /** The sandbox's own scratch folder. */
  own: string;
  access: Access;
  toolchains: Toolchains;
  network: boolean;
  /** Whether this bubblewrap can lay a writable layer over a read-only folder. */
  hasOverlays: boolean;
}

export interface Filesystem {
  args: string[];
  env: Record<string, string>;
  /** The folders of the host that commands write to. */
  writable: string[];
  pathTo(hostPath: string): string;
}

export function planFilesystem({ folder, own, access, toolchains, network, hasOverlays }: Request): Filesystem {
  const [home, ours] = [join(own, "home"), join(own, "ours")];
  writeNodeShim(join(ours, "bin"), `${OURS}/node`);
  // Folders on disk: what is written to a tmpfs is memory that no limit counts.
  const writable = { [WORKSPACE_MOUNT]: folder, [HOME]: home, "/tmp": join(own, "tmp"), "/dev/shm": join(own, "shm") };

  // Without a layer, a download would fail in a read-only cache; it then gets an empty one.
  const caches = toolchains.caches.filter(({ worksReadOnly }) => hasOverlays || (worksReadOnly && !network));
  for (const { from, inHome } of caches) {
    mkdirSync(dirname(join(home, inHome)), { recursive: true });
    symlinkSync(relocated(from), join(home, inHome));
  }

  const asked = readOnlyMounts(access);
  const inPlace = (from: string): Mount => ({ from, to: relocated(from) });
  const isCached = (path: string): boolean => caches.some(({ from }) => isWithin(path, from));
  const tools = toolchains.shown.filter((path) => !isCached(path)).map(inPlace);
  const found = [...realPaths(SYSTEM_FOLDERS).map(inPlace), ...tools, ...caches.map(({ from }) => inPlace(from))];
  const given = [{ from: folder, to: WORKSPACE_MOUNT }, ...asked, { from: ours, to: `${OURS}/own` }];
  const pathTo = (hostPath: string): string => pathThrough([...given, ...tools], hostPath);

  // A global install keeps the fixtures' solutions under /usr or a toolchain, and a project may live there too.
  const ourSecrets = [assetPath("fixtures"), process.cwd(), access.project ?? [], toolchains.hidden].flat();
  const masks = [...masksFor(ourSecrets, found), ...masksFor(access.hide ?? [], [...found, ...given])];
  const shadow = shadowOf(access, folder);
  const modules = mergedNodeModules(toolchains, shadow, pathTo);
  const isAsked = (path: string): boolean => asked.some(({ to }) => isWithin(path, to));

  const steps: Step[] = [
    ...systemSteps(),
    ...settingsSteps(network),
    // rustup writes beside its toolchains whenever it runs.
    ...realPaths([toolchains.env.RUSTUP_HOME ?? []].flat()).map((path) => ["--tmpfs", relocated(path)]),
    ...tools.map(({ from, to }) => ["--ro-bind-try", from, to]),
    ...toolchains.links
      .filter(([path]) => !isCached(path) && !isAsked(path))
      .map(([path, target]) => ["--symlink", relocated(target), relocated(path)]),
    ...caches.flatMap((cache) => cacheSteps(cache, own, hasOverlays)),
    // Node looks here last, from any folder.
    ...(modules && !toolchains.nodeModules.includes("/node_modules")
      ? [["--ro-bind", modules, "/node_modules"], ...NODE_CACHES.map((name) => ["--tmpfs", `/node_modules/${name}`])]
      : []),
    ...given.slice(1).map(({ from, to }) => ["--ro-bind", from, to]),
    ["--ro-bind", process.execPath, `${OURS}/node`],
    ...masks.map(({ path, isFolder }) => (isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path])),
  ];
  const covers = coversIn([HOME, "/tmp", "/dev/shm"], steps);
  const emptied = new Set([...covers, ...masks.filter(({ isFolder }) => isFolder).map(({ path }) => path)]);
  const python = pythonPath(toolchains, shadow, ours, pathTo).join(":");
  return {
    args: [
      ...["--proc", "/proc", "--dev", "/dev"],
      ...Object.entries(writable).flatMap(([inside, outside]) => ["--bind", outside, inside]),
      ...outerFirst([...covers.map((path) => ["--tmpfs", path]), ...steps]),
      ...[...emptied].flatMap((path) => ["--remount-ro", path]),
    ],
    env: {
      ...Object.fromEntries(Object.entries(toolchains.env).map(([name, value]) => [name, relocated(value)])),
      ...(network ? undefined : OFFLINE),
      ...(python ? { PYTHONPATH: python } : undefined),
      HOME,
      GRADLE_USER_HOME: `${HOME}/.gradle`,
      PATH: [...new Set([...toolchains.path.map(relocated), ...SYSTEM_PATH, `${OURS}/own/bin`])].join(":"),
    },
    writable: Object.values(writable),
    pathTo,
  };
}
