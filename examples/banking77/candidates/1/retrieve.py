"""Finds the labelled messages that are most like a text, by the cosine of their TF-IDF vectors."""

import csv
import math
import re
from collections import Counter
from pathlib import Path

with open(Path(__file__).with_name("examples.csv"), newline="", encoding="utf-8") as file:
    EXAMPLES = list(csv.DictReader(file))


def terms(text):
    return Counter(re.findall(r"[a-z0-9]+", text.lower()))


SEEN_IN = Counter(term for example in EXAMPLES for term in terms(example["text"]))


def vector(text):
    weights = {
        term: (1 + math.log(count)) * math.log((1 + len(EXAMPLES)) / (1 + SEEN_IN[term]))
        for term, count in terms(text).items()
    }
    length = math.hypot(*weights.values()) or 1
    return {term: weight / length for term, weight in weights.items()}


VECTORS = [vector(example["text"]) for example in EXAMPLES]


def ranked(text):
    """Pairs of a similarity and an example, the most similar first."""
    wanted = vector(text)
    similarities = [sum(weight * known.get(term, 0) for term, weight in wanted.items()) for known in VECTORS]
    return sorted(zip(similarities, EXAMPLES), key=lambda pair: -pair[0])
