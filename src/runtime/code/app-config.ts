// Reads `langgraph.json`, the file in which a LangGraph project names its graphs, environment, store index and auth.
import { existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { readEnvFile } from "../../base/env-file.ts";
import { InputError } from "../../base/errors.ts";
import { isRecord, readJson } from "../../base/json.ts";
import { AUTH_EXPORT, EMBED_EXPORT, type IndexSettings } from "./format.ts";

/** These say how LangGraph's own tools build an image, which changes nothing about how the graphs run. */
const BUILD_KEYS = [
  ...["$schema", "node_version", "node_loader", "python_version", "pip_config_file", "pip_installer", "dependencies"],
  ...["dockerfile_lines", "docker_compose_file", "base_image", "image_distro", "api_version", "_INTERNAL_docker_tag"],
];

const INSTEAD: Record<string, string> = {
  http: " For CORS, use serve --allow-origin.",
  checkpointer: " To delete old threads, use prune.",
};

const EMBEDDING_PROVIDERS: Record<string, [name: string, from: string]> = {
  openai: ["OpenAIEmbeddings", "@langchain/openai"],
  azure_openai: ["AzureOpenAIEmbeddings", "@langchain/openai"],
  bedrock: ["BedrockEmbeddings", "@langchain/aws"],
  cohere: ["CohereEmbeddings", "@langchain/cohere"],
  google_genai: ["GoogleGenerativeAIEmbeddings", "@langchain/google-genai"],
  google_vertexai: ["VertexAIEmbeddings", "@langchain/google-vertexai"],
  mistralai: ["MistralAIEmbeddings", "@langchain/mistralai"],
  ollama: ["OllamaEmbeddings", "@langchain/ollama"],
};

const Env = z.union([z.string(), z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]))], {
  error: "give the path of a file, or an object of values",
});

const Config = z.strictObject({
  ...Object.fromEntries(BUILD_KEYS.map((key) => [key, z.unknown().optional()])),
  graphs: z.record(
    z.string(),
    z.union([z.string(), z.strictObject({ path: z.string(), description: z.string().optional() })], {
      error: 'give "FILE:EXPORT", or an object with that as its path',
    }),
  ),
  env: Env.optional(),
  store: z
    .strictObject({
      index: z
        .strictObject({ embed: z.string(), dims: z.number().optional(), fields: z.array(z.string()).optional() })
        .optional(),
    })
    .optional(),
  auth: z.strictObject({ path: z.string().optional(), disable_studio_auth: z.boolean().optional() }).optional(),
});

export interface AppConfig {
  /** Each graph's description by its id. */
  graphs: Map<string, string | undefined>;
  /** The project's files that it names. */
  files: string[];
  /** A module that exports each graph under its id, and the auth and embeddings if there are any. */
  source: string;
  index: IndexSettings | undefined;
}

function parseConfig(file: string): z.infer<typeof Config> {
  const parsed = Config.safeParse(readJson(file));
  if (parsed.success) return parsed.data;
  const issue = parsed.error.issues[0] as z.core.$ZodIssue;
  if (issue.code !== "unrecognized_keys") {
    throw new InputError(
      "bad_app",
      `${file}: ${[...issue.path.map(String)].join(".") || "its top"}: ${issue.message}.`,
    );
  }
  const keys = issue.keys.map((key) => [...issue.path, key].join("."));
  throw new InputError(
    "unsupported_key",
    `${file} sets ${keys.map((key) => `"${key}"`).join(" and ")}, which meta-harness does not support. ` +
      `Leave it out.${keys.map((key) => INSTEAD[key] ?? "").join("")}`,
  );
}

export function readAppConfig(file: string): AppConfig {
  const config = parseConfig(file);
  const files: string[] = [];
  const quote = JSON.stringify;

  function reExport(target: string, as: string, what: string): string {
    const [, path = target, name = "default"] = /^(.+):([\w$]+)$/.exec(target) ?? [];
    if (/\.py[xdi]?$/.test(path)) {
      throw new InputError(
        "python_graph",
        `${file}: ${what} is Python (${path}). Only JavaScript and TypeScript run here.`,
      );
    }
    const absolute = resolve(dirname(file), path);
    if (!statSync(absolute, { throwIfNoEntry: false })?.isFile()) {
      throw new InputError("no_such_file", `${file}: ${what} is in ${path}, and there is no such file.`);
    }
    const own = `export${files.push(absolute)}`;
    // Through a constant: esbuild makes a variable of a re-exported CommonJS name, and cannot tell that one is missing.
    return `import { ${name} as ${own}Imported } from ${quote(absolute)};
      const ${own} = ${own}Imported;
      if (${own} === undefined) throw new Error(${quote(`${path} exports no "${name}" for ${what}.`)});
      export { ${own} as ${quote(as)} };`;
  }

  function embeddings(embed: string): string {
    const [, provider = "", model] = /^(\w+):(.+)$/.exec(embed) ?? [];
    if (model === undefined) return reExport(embed, EMBED_EXPORT, "store.index.embed");
    const [name, from] = (Object.hasOwn(EMBEDDING_PROVIDERS, provider) && EMBEDDING_PROVIDERS[provider]) || [];
    if (name === undefined) {
      const known = Object.keys(EMBEDDING_PROVIDERS).join(", ");
      throw new InputError(
        "bad_app",
        `${file}: store.index.embed names "${provider}". Give one of ${known}, or FILE:EXPORT.`,
      );
    }
    return `import { ${name} } from ${quote(from)};
      const embeddings = new ${name}({ model: ${quote(model)} });
      export { embeddings as ${quote(EMBED_EXPORT)} };`;
  }

  const graphs = Object.entries(config.graphs).map(([id, graph]) =>
    typeof graph === "string" ? { id, path: graph, description: undefined } : { id, ...graph },
  );
  if (graphs.length === 0) throw new InputError("bad_app", `${file} lists no graphs.`);
  const index = config.store?.index;
  const lines = graphs.map(({ id, path }) => reExport(path, id, `the graph "${id}"`));
  if (config.auth?.path) lines.push(reExport(config.auth.path, AUTH_EXPORT, "auth"));
  if (index) lines.push(embeddings(index.embed));
  return {
    graphs: new Map(graphs.map(({ id, description }) => [id, description])),
    files,
    source: lines.join("\n"),
    index: index && { dims: index.dims ?? 0, fields: index.fields },
  };
}

/** Sets the file's `env` in this process, where a variable is not set already. It is read on each host, never stored. */
export function applyAppEnv(file: string): void {
  const config = readJson(file);
  const { data: env = {} } = Env.safeParse(isRecord(config) ? config.env : undefined);
  const path = typeof env === "string" ? resolve(dirname(file), env) : undefined;
  // Templates name a `.env` that a fresh clone does not have.
  const values = path === undefined ? env : existsSync(path) ? readEnvFile(path) : {};
  for (const [name, value] of Object.entries(values)) process.env[name] ??= String(value);
}
