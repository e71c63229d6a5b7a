"""Names the intent of a bank customer's message. The model is shown similar labelled messages as earlier turns."""

from difflib import get_close_matches

from openai import OpenAI
from retrieve import ranked

SHOWN = 3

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
    return ask(row["text"], [example for _, example in ranked(row["text"])[:SHOWN]])
