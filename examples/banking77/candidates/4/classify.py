"""Names the intent of a bank customer's message. Similar labelled messages vote; if that is close, the model adds its words."""

from collections import Counter

from openai import OpenAI
from retrieve import ranked

VOTERS = 10
CLEAR_LEAD = 2

client = OpenAI()


def leaders(text):
    """The two labels with the most votes, each as its votes and its most similar example."""
    votes, nearest = Counter(), {}
    for similarity, example in ranked(text)[:VOTERS]:
        votes[example["category"]] += similarity**2
        nearest.setdefault(example["category"], example)
    return [(count, nearest[label]) for label, count in votes.most_common(2)]


def describe(text, examples):
    messages = [{"role": "system", "content": "Label the message."}]
    for example in reversed(examples):
        messages.append({"role": "user", "content": example["text"]})
        messages.append({"role": "assistant", "content": example["category"]})
    messages.append({"role": "user", "content": text})
    reply = client.chat.completions.create(model="local", messages=messages, temperature=0, max_tokens=10)
    return reply.choices[0].message.content


def classify(row):
    found = leaders(row["text"])
    if len(found) > 1 and found[0][0] < CLEAR_LEAD * found[1][0]:
        words = describe(row["text"], [example for _, example in found])
        found = leaders(f"{row['text']} {words}")
    return found[0][1]["category"]
