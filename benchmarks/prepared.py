"""Unpacked corpora and trained models, each made once in a run. The files are deleted when the run ends."""

import gzip
import json
import shutil
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.corpora import CORPORA, documents_of
from filterd import api


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


@cache
def unpacked(corpus: str, *parts: str) -> Path:
    path = Path(_folder().name, f"{corpus}.{'.'.join(parts)}.jsonl")
    with path.open("wb") as plain:
        for part in parts:
            with gzip.open(CORPORA / corpus / f"{part}.jsonl.gz") as packed:
                shutil.copyfileobj(packed, plain)
    return path


@cache
def labelled_model(corpus: str, method: str) -> api.Model:
    return api.train(labelled=documents_of(corpus, "train"), method=method)


@cache
def trained(corpus: str) -> Path:
    path = Path(_folder().name, f"{corpus}.model")
    api.save_model(labelled_model(corpus, "fused"), path)
    return path


def records(corpus: str, part: str) -> list[dict]:
    return [json.loads(line) for line in unpacked(corpus, part).read_bytes().splitlines()]
