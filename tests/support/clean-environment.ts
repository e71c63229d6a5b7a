// No test may reach a real provider or database through the developer's own settings.
const AMBIENT =
  /^(ANTHROPIC|OPENAI|GEMINI|GOOGLE|OPENROUTER|CLAUDE|CODEX|LANGCHAIN|LANGSMITH|AI_GATEWAY|DOCKER_|PG|META_HARNESS_(?!TEST_))/;

for (const name of Object.keys(process.env)) {
  if (AMBIENT.test(name) || name.startsWith("npm_")) delete process.env[name];
}

// Nor the developer's Docker engine, which `--sandbox auto` would otherwise try.
process.env.DOCKER_HOST = "unix:///nonexistent/docker.sock";
