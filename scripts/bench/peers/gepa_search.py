"""Runs GEPA in a world that lives in the parent process. Both sides speak one line of JSON at a time."""

import json
import sys

import gepa
from gepa.core.adapter import EvaluationBatch


def ask(**request):
    print(json.dumps(request), flush=True)
    return json.loads(sys.stdin.readline())


class World:
    propose_new_texts = None

    def evaluate(self, batch, candidate, capture_traces=False):
        scores = ask(skills=json.loads(candidate["skills"]), tasks=batch)
        shown = [{"task": task, "score": score} for task, score in zip(batch, scores)]
        return EvaluationBatch(outputs=scores, scores=scores, trajectories=shown if capture_traces else None)

    def make_reflective_dataset(self, candidate, batch, components):
        return {"skills": batch.trajectories}


def propose(candidate, dataset, components):
    return {"skills": json.dumps(ask(skills=json.loads(candidate["skills"]), shown=dataset["skills"]))}


class Silence:
    def log(self, message):
        pass


for line in sys.stdin:
    job = json.loads(line)
    tasks = list(range(job["tasks"]))
    result = gepa.optimize(
        seed_candidate={"skills": json.dumps(job["start"])},
        trainset=tasks[job["validation"] :],
        valset=tasks[: job["validation"]],
        adapter=World(),
        custom_candidate_proposer=propose,
        stop_callbacks=lambda state: ask(spent=True) >= job["budget"],
        logger=Silence(),
        track_best_outputs=False,
        seed=job["seed"],
    )
    print(json.dumps({"winner": json.loads(result.best_candidate["skills"])}), flush=True)
