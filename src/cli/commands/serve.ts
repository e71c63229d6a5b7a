import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { Command } from "commander";
import { InputError } from "../../base/errors.ts";
import { action, wholeNumber } from "../action.ts";
import { beginWorking } from "../interruption.ts";
import { repeated } from "../json-option.ts";

interface Options {
  port: number;
  host: string;
  allowHost?: string[];
  allowOrigin?: string[];
  app?: string;
  worker: boolean;
}

const NO_WORKER = ["--no-worker", "when no worker is alive, say so instead of starting one"] as const;

function untilStopped(report: (text: string) => void): AbortSignal {
  // A closed terminal must stop the server's worker too.
  process.once("SIGHUP", () => process.emit("SIGTERM"));
  return beginWorking(report);
}

export const serveCommand = new Command("serve")
  .description("Serve runs over REST and server-sent events, and a LangGraph app to its SDK")
  .option("--port <n>", "the port; 0 takes a free one", wholeNumber(0, 65_535), 8765)
  .option("--host <address>", "the address to listen on", "127.0.0.1")
  .option("--allow-host <name>", "another name that requests may give as their Host (repeatable)", repeated)
  .option("--allow-origin <url>", "an origin whose pages may call the server (repeatable)", repeated)
  .option("--app <file>", "the LangGraph app to serve (default: langgraph.json, if there is one)")
  .option(...NO_WORKER)
  .action(
    action(async (cli, options: Options) => {
      const { port, host, allowHost = [] } = options;
      // Node would take an empty address for every address.
      if (host.trim() === "") throw new InputError("bad_usage", "--host takes an address, such as 127.0.0.1.");
      const [{ withServices }, { listen }, { isLoopback, originOf, LANGGRAPH_PATH }, { tokenFromEnvironment }] =
        await Promise.all([
          import("../server-services.ts"),
          import("../../server/listen.ts"),
          import("../../server/guards.ts"),
          import("../../server/token.ts"),
        ]);
      const given = tokenFromEnvironment();
      const token = given ?? randomBytes(24).toString("hex");
      const chaos = process.env.META_HARNESS_CHAOS === "1";
      const allowOrigin = (options.allowOrigin ?? []).map(originOf);
      const app = options.app ?? (existsSync("langgraph.json") ? "langgraph.json" : undefined);
      await withServices(cli, { ...options, app }, async (services) => {
        const { url, close } = await listen(services, { port, host, allowHost, allowOrigin, token, chaos });
        const stopped = once(untilStopped(services.log), "abort");
        cli.output.result({ url, token: given ? null : token }, `Serving on ${url}${given ? "" : `\nToken: ${token}`}`);
        if (services.app)
          services.log(
            `LangGraph's API is at ${url}${LANGGRAPH_PATH}, for: ${[...services.app.graphs.keys()].join(", ")}`,
          );
        if (!isLoopback(host))
          services.log("Other machines can reach this server, and it has no TLS: put a proxy before it.");
        await stopped;
        await close();
      });
    }),
  );

export const mcpCommand = new Command("mcp")
  .description("Serve runs to an MCP client on stdio, from the database or from META_HARNESS_API_URL")
  .option(...NO_WORKER)
  .action(
    action(async (cli, options: Pick<Options, "worker">) => {
      const log = (text: string): void => cli.output.note(text);
      const { serveMcp } = await import("../../server/mcp/stdio.ts");
      const address = process.env.META_HARNESS_API_URL?.trim();
      if (address) {
        const { remoteBackend } = await import("../../server/mcp/backend.ts");
        const { tokenFromEnvironment } = await import("../../server/token.ts");
        return serveMcp(remoteBackend(address, tokenFromEnvironment()), untilStopped(log), log);
      }
      const { withServices } = await import("../server-services.ts");
      const { createApi } = await import("../../server/api.ts");
      await withServices(cli, options, (services) => serveMcp(createApi(services).request, untilStopped(log), log));
    }),
  );
