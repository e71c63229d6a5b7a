"""Places 10 circles in the unit square, none overlapping. The larger the sum of their radii, the better."""

COUNT = 10


def pack():
    radius = 1 / (2 * COUNT)
    return [{"x": (2 * index + 1) * radius, "y": 0.5, "r": radius} for index in range(COUNT)]
