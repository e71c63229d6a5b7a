"""Yardsticks that call no model. scripts/banking77.mjs puts a candidate's retrieve.py beside this file."""

from collections import Counter

from retrieve import ranked


def nearest(row):
    return ranked(row["text"])[0][1]["category"]


def vote(row):
    votes = Counter()
    for similarity, example in ranked(row["text"])[:10]:
        votes[example["category"]] += similarity**2
    return votes.most_common(1)[0][0]
