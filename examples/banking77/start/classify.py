"""Names the intent of a bank customer's message. examples.csv, beside this file, holds labelled messages."""

import csv
from difflib import get_close_matches
from pathlib import Path

from openai import OpenAI

with open(Path(__file__).with_name("examples.csv"), newline="", encoding="utf-8") as file:
    EXAMPLES = list(csv.DictReader(file))
LABELS = {example["category"].lower(): example["category"] for example in EXAMPLES}

client = OpenAI()


def nearest_label(reply):
    wanted = "_".join(reply.lower().split())
    return LABELS[get_close_matches(wanted, LABELS, n=1, cutoff=0)[0]]


def classify(row):
    messages = [
        {"role": "system", "content": f"You label a bank's customer messages. The labels are: {', '.join(sorted(LABELS))}"},
        {
            "role": "user",
            "content": f"Message: {row['text']}\n\n"
            "Which one of the labels fits this message best? Reply with that label alone, exactly as it is written above.",
        },
    ]
    reply = client.chat.completions.create(model="local", messages=messages, temperature=0, max_tokens=10)
    return nearest_label(reply.choices[0].message.content)
