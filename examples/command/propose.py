"""A proposer that needs no model: it adds the one ending that would mend the most failures in the traces."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

parent = json.loads(Path("frontier_val.json").read_text())["best"]

gains = Counter()
cases = [
    re.search(r"(\w+): got (\w*), expected (\w+)", trace.read_text()).groups()
    for trace in sorted(Path("candidates", parent, "traces").iterdir())
]
for noun, got, expected in cases:
    for cut in range(len(noun) - 2, len(noun)):
        if got != expected and expected.startswith(noun[:cut]):
            gains[noun[cut:], expected[cut:]] = 0
for ending, replacement in gains:
    for noun, got, expected in cases:
        if noun.endswith(ending):
            gains[ending, replacement] += (noun.removesuffix(ending) + replacement == expected) - (got == expected)
if not gains:
    raise SystemExit("No trial fails, so there is nothing to mend.")
(ending, replacement), gain = gains.most_common(1)[0]

name = f"{ending}-to-{replacement}"
program = Path(shutil.copytree(f"candidates/{parent}/source", f"proposals/{name}"), "plural.py")
program.write_text(program.read_text().replace("ENDINGS = {", f'ENDINGS = {{"{ending}": "{replacement}", '))

candidate = {
    "name": name,
    "path": str(program.parent),
    "hypothesis": f"Nouns that end in -{ending} take -{replacement}.",
    "predicted_delta": gain / len(cases),
}
Path("pending_eval.json").write_text(json.dumps({"candidates": [candidate]}))
