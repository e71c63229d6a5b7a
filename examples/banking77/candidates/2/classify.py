"""Names the intent of a bank customer's message. Similar labelled messages vote, and the model settles close votes."""

from collections import Counter
from difflib import get_close_matches

from openai import OpenAI
from retrieve import ranked

VOTERS = 10
CLEAR_LEAD = 1.3

client = OpenAI()


def ask(text, examples):
    messages = [{"role": "system", "content": "Label the message."}]
    # The most similar comes last, where a small model gives it the most weight.
    for example in reversed(examples):
        messages.append({"role": "user", "content": example["text"]})
        messages.append({"role": "assistant", "content": example["category"]})
    messages.append({"role": "user", "content": text})
    reply = client.chat.completions.create(model="local", messages=messages, temperature=0, max_tokens=10)
    labels = {example["category"].lower(): example["category"] for example in examples}
    wanted = "_".join(reply.choices[0].message.content.lower().split())
    return labels[get_close_matches(wanted, labels, n=1, cutoff=0)[0]]


def classify(row):
    votes, nearest = Counter(), {}
    for similarity, example in ranked(row["text"])[:VOTERS]:
        votes[example["category"]] += similarity**2
        nearest.setdefault(example["category"], example)
    (first, most), *others = votes.most_common(2)
    if not others or most >= CLEAR_LEAD * others[0][1]:
        return first
    return ask(row["text"], [nearest[first], nearest[others[0][0]]])
