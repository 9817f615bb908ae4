"""Unpacked corpora, trained models and encoded documents, each made once in a run, and deleted when it ends."""

import gzip
import json
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.corpora import CORPORA, documents_of
from filterd import api
from filterd.learning.meaning.encoder import STANDARD_ENCODER, Encoder

_VECTORS: dict[tuple[str, str], np.ndarray] = {}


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


@cache
def _encoder() -> Encoder:
    return Encoder(STANDARD_ENCODER)


def encoded(documents: Sequence[api.Document]) -> np.ndarray:
    """Return the standard encoder's vectors."""
    new = [document for document in documents if (document.title, document.text) not in _VECTORS]
    _VECTORS.update(zip([(one.title, one.text) for one in new], _encoder().encode(new), strict=True))
    return np.array([_VECTORS[document.title, document.text] for document in documents])


def records(corpus: str, part: str) -> list[dict]:
    return [json.loads(line) for line in unpacked(corpus, part).read_bytes().splitlines()]
