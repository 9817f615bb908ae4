"""Unpacked corpora, trained models and encoded documents, each made once in a run, and deleted when it ends."""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_hexdigest

from benchmarks import processes
from benchmarks.builds import CURRENT, Build
from benchmarks.corpora import CORPORA, documents_of
from filterd import api
from filterd.learning.meaning.encoder import STANDARD_ENCODER, Encoder

# Run by each build, so that each trains a model of its own format.
_TRAIN = """
import json, sys
from filterd import api
settings, examples, stories = json.load(sys.stdin)
known = list(api.read_documents(stories)) if examples else []
profiles = [
    api.Profile(f"p{n}", api.Settings(**keys), [known[at] for at in examples[n]] if examples else [])
    for n, keys in enumerate(settings)
]
api.save_model(api.train(profiles, background=known), sys.argv[1])
"""
_VECTORS: dict[tuple[str, str], np.ndarray] = {}
_WORD_VECTORS: dict[str, np.ndarray] = {}


@cache
def _folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def scratch(name: str) -> Path:
    return Path(_folder().name, name)


@cache
def unpacked(corpus: str, *parts: str) -> Path:
    path = scratch(f"{corpus}.{'.'.join(parts)}.jsonl")
    with path.open("wb") as plain:
        for part in parts:
            with gzip.open(CORPORA / corpus / f"{part}.jsonl.gz") as packed:
                shutil.copyfileobj(packed, plain)
    return path


@cache
def labelled_model(corpus: str, method: str) -> api.Model:
    return api.train(labelled=documents_of(corpus, "train"), method=method)


@cache
def model_file(build: Build, *arguments: object) -> Path:
    """Return the model that a build's own `train` makes with these arguments."""
    path = scratch(f"{xxh3_64_hexdigest(repr((build, arguments)).encode())}.model")
    if not path.exists():
        processes.filterd("train", *arguments, "-o", path, build=build)
    return path


def model_of_profiles(build: Build, settings: list[dict], examples: Sequence[list[int]] = ()) -> Path:
    """Train a profile for each set of keys. Any `examples` are Reuters training stories, as the background then is."""
    given = json.dumps([settings, examples, str(unpacked("reuters", "train"))])
    path = scratch(f"{xxh3_64_hexdigest(f'{build}{given}'.encode())}.model")
    if not path.exists():
        subprocess.run([sys.executable, "-c", _TRAIN, path], input=given, text=True, env=build.environment, check=True)
    return path


def trained(corpus: str, build: Build = CURRENT) -> Path:
    return model_file(build, "--labelled", unpacked(corpus, "train"))


@cache
def _encoder() -> Encoder:
    return Encoder(STANDARD_ENCODER)


def encoded(documents: Sequence[api.Document]) -> np.ndarray:
    """Return the standard encoder's vectors."""
    new = [document for document in documents if (document.title, document.text) not in _VECTORS]
    _VECTORS.update(zip([(one.title, one.text) for one in new], _encoder().encode(new), strict=True))
    return np.array([_VECTORS[document.title, document.text] for document in documents])


def encoded_words(words: Sequence[str]) -> np.ndarray:
    """Likewise, for a vocabulary."""
    new = [word for word in words if word not in _WORD_VECTORS]
    _WORD_VECTORS.update(zip(new, _encoder().encode_words(new), strict=True))
    return np.array([_WORD_VECTORS[word] for word in words])


def records(corpus: str, part: str) -> list[dict]:
    return [json.loads(line) for line in unpacked(corpus, part).read_bytes().splitlines()]
