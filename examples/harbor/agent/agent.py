"""A small shell agent for Harbor, on any server that speaks OpenAI's chat completions."""

import asyncio
import json
import os
import urllib.request

from harbor.agents.base import BaseAgent

import prompts


def complete(model, messages):
    base_url = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
    request = urllib.request.Request(
        f"{base_url.rstrip('/')}/chat/completions",
        json.dumps({"model": model.split("/", 1)[-1], "messages": messages}).encode(),
        {"Content-Type": "application/json", "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', '')}"},
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        reply = json.load(response)
    return reply["choices"][0]["message"]["content"] or "", reply["usage"]


class ShellAgent(BaseAgent):
    @staticmethod
    def name():
        return "shell-agent"

    def version(self):
        return "1"

    async def setup(self, environment):
        self.steps = []

    async def run(self, instruction, environment, context):
        messages = [{"role": "system", "content": prompts.SYSTEM}, {"role": "user", "content": instruction}]
        for message in messages:
            self.record(source=message["role"], message=message["content"])
        for turn in range(prompts.MAX_TURNS):
            reply, usage = await asyncio.to_thread(complete, self.model_name, messages)
            context.n_input_tokens = (context.n_input_tokens or 0) + usage["prompt_tokens"]
            context.n_output_tokens = (context.n_output_tokens or 0) + usage["completion_tokens"]
            metrics = {key: usage[key] for key in ("prompt_tokens", "completion_tokens")}
            command = prompts.command_in(reply)
            if not command:
                self.record(source="agent", message=reply, metrics=metrics)
                return
            result = await environment.exec(command, timeout_sec=60)
            output = prompts.describe(result)
            call = {"tool_call_id": str(turn), "function_name": "bash", "arguments": {"command": command}}
            seen = {"source_call_id": str(turn), "content": output, "extra": {"exit_code": result.return_code}}
            self.record(source="agent", message=reply, metrics=metrics, tool_calls=[call], observation={"results": [seen]})
            messages += [{"role": "assistant", "content": reply}, {"role": "user", "content": output}]

    def record(self, **step):
        """Keeps an ATIF trajectory up to date: it is what the proposer gets to read."""
        self.steps.append({"step_id": len(self.steps) + 1, **step})
        agent = {"name": self.name(), "version": self.version(), "model_name": self.model_name}
        trajectory = {"schema_version": "ATIF-v1.7", "agent": agent, "steps": self.steps}
        (self.logs_dir / "trajectory.json").write_text(json.dumps(trajectory))
