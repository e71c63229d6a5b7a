"""Scores one candidate on one task: a request comes on stdin, and the reply goes to stdout."""

import json
import subprocess
import sys
from pathlib import Path

request = json.load(sys.stdin)
task = json.loads(Path(request["task_path"]).read_text())
program = Path(request["candidate_path"], "plural.py")

# In a process of its own, so that a candidate's crash is its failure and not this script's.
ran = subprocess.run([sys.executable, program, task["noun"]], capture_output=True, text=True)
answer = ran.stdout.strip()

output = f"{task['noun']}: got {answer}, expected {task['plural']}\n{ran.stderr}"
print(json.dumps({"passed": answer == task["plural"], "output": output, "cost_usd": 0}))
