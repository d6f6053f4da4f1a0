"""Fits files with the real Extra-P. Reads [{path, at}] as JSON, and prints its answers likewise."""

import json
import sys
import time
import warnings

import scipy.optimize  # noqa: F401 Extra-P imports it on the first fit, which is not to be timed.
from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.modelers.model_generator import ModelGenerator


def answer(path, at):
    start = time.process_time()
    experiment = JsonFileReader().read_experiment(path)
    generator = ModelGenerator(experiment)
    generator.model_all()
    seconds = time.process_time() - start
    models = {
        callpath.name: {
            "formula": model.hypothesis.function.to_string(*experiment.parameters),
            "smape": float(model.hypothesis.SMAPE),
            "value": float(model.hypothesis.function.evaluate(at if len(at) > 1 else at[0])),
        }
        for (callpath, _), model in generator.models.items()
    }
    return {"cpu_seconds": seconds, "models": models}


warnings.simplefilter("ignore")
json.dump([answer(**question) for question in json.load(sys.stdin)], sys.stdout)
