"""Prints the plural of an English noun."""

import sys

# An ending, and what takes its place. The longest ending that fits is used.
ENDINGS = {"": "s"}


def plural(noun):
    ending = max((ending for ending in ENDINGS if noun.endswith(ending)), key=len)
    return noun.removesuffix(ending) + ENDINGS[ending]


if __name__ == "__main__":
    print(plural(sys.argv[1]))
