from itertools import combinations
from math import hypot

COUNT = 10
ROUNDING = 1e-9


def score(circles, row):
    if len(circles) != COUNT:
        return {"score": 0, "feedback": f"There are {len(circles)} circles, not {COUNT}."}
    for index, circle in enumerate(circles):
        room = min(circle["x"], circle["y"], 1 - circle["x"], 1 - circle["y"])
        if not 0 < circle["r"] <= room + ROUNDING:
            return {"score": 0, "feedback": f"Circle {index} is not inside the square."}
    for (i, a), (j, b) in combinations(enumerate(circles), 2):
        if hypot(a["x"] - b["x"], a["y"] - b["y"]) < a["r"] + b["r"] - ROUNDING:
            return {"score": 0, "feedback": f"Circles {i} and {j} overlap."}
    radii = [circle["r"] for circle in circles]
    return {"score": sum(radii), "passed": True, "metrics": {"smallest": min(radii), "largest": max(radii)}}
