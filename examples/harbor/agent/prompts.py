"""What the agent says to the model, and how it reads the replies."""

import re

MAX_TURNS = 1

SYSTEM = (
    "You work in a Linux shell. Reply with one command in a ```bash block, "
    "or with no block once the task is done."
)


def command_in(reply):
    block = re.search(r"```(?:bash|sh)?\n(.*?)```", reply, re.DOTALL)
    return block and block.group(1).strip()


def describe(result):
    return f"exit {result.return_code}\n{result.stdout or ''}{result.stderr or ''}"[:4000]
