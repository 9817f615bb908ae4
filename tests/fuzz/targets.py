"""The list of targets. `runner.py` says what a target is."""

from functools import cache

import numpy as np

from filterd.text import characters
from tests.fuzz import (
    batches,
    documents,
    downstream,
    experiments,
    messages,
    model_file,
    profile_files,
    records,
    rules,
    tokeniser,
)
from tests.fuzz.runner import run_stream

TARGETS = {
    "tokeniser": tokeniser.check,
    "rules": rules.check,
    "records": records.check,
    "documents": documents.check,
    "messages": messages.check,
    "experiments": experiments.check,
    "profiles": profile_files.check,
    "model": model_file.check,
    "concepts": model_file.check_concepts,
    "batches": batches.check,
}


def streams(name, seeds):
    """Yield the outcome of a stream for each seed. The calling process must not have tokenised anything."""
    _load_kernels()
    for seed in seeds:
        yield run_stream(TARGETS[name], seed)


def faults(name, seeds):
    return [f"seed {stream.seed} {stream.fault}" for stream in streams(name, seeds) if stream.fault]


@cache
def _load_kernels():
    """Compile before forking, so that no stream spends its time on it. Then unload the pages that this has loaded."""
    at_start = characters.LOADED.copy()
    downstream.warm_up()
    for page in np.flatnonzero(characters.LOADED & ~at_start):
        characters.LOADED[page] = False
        for table in (*characters.FOLDING, *characters.FORMAT_1_FOLDING, characters.SPELLINGS):
            table[page << characters.PAGE_BITS : page + 1 << characters.PAGE_BITS] = 0
