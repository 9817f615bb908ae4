"""Ways to split a collection's sentences into parts. Both are seeded, so a run can be repeated."""

import numpy as np
from scipy import sparse

from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.phrases.sentences import Sentences

_MOST_ROUNDS = 20
_MOST_CELLS = 1 << 22  # of a dense matrix, whatever the numbers of parts, words and sentences


def random_parts(sentences: Sentences, count: int, seed: int = 0) -> Array:
    """Return each sentence's part. The parts are of equal size."""
    return np.random.default_rng(seed).permutation(len(sentences.documents)) % count


def kmeans_parts(sentences: Sentences, count: int, seed: int = 0, progress: Progress = quiet) -> Array:
    """Return each sentence's part, by k-means on the cosine of tf-idf vectors."""
    vectors = _vectors(sentences, most_words=max(1000, _MOST_CELLS // count))
    parts = random_parts(sentences, count, seed)
    centroids = _spread_out(vectors, count, np.random.default_rng(seed))
    rows = max(1, _MOST_CELLS // count)
    for round_number in range(_MOST_ROUNDS):
        progress("clustering sentences", round_number, _MOST_ROUNDS)
        before = parts.copy()
        for start in range(0, len(parts), rows):
            cosines = vectors[start : start + rows] @ centroids
            # A sentence that is like no centroid stays where it is. Otherwise all such would crowd into the first.
            np.copyto(parts[start : start + rows], cosines.argmax(axis=1), where=cosines.any(axis=1))
        if round_number and np.array_equal(parts, before):
            break
        members = sparse.csr_array(
            (np.ones(len(parts), np.float32), (parts, np.arange(len(parts)))), (count, len(parts))
        )
        centroids = _unit_rows(members @ vectors).T.toarray(order="C")
    return parts


def _vectors(sentences: Sentences, most_words: int) -> sparse.csr_array:
    present = np.flatnonzero(sentences.words >= 0)
    shape = len(sentences.documents), len(sentences.spellings)
    cells = sentences.bounds.searchsorted(present, "right") - 1, sentences.words[present]
    counts = sparse.csr_array((np.ones(len(present), np.float32), cells), shape)
    holders = np.bincount(counts.indices, minlength=shape[1])
    counts.data *= np.log((shape[0] + 1) / holders[counts.indices])
    return _unit_rows(counts[:, np.argsort(-holders, kind="stable")[:most_words]])


def _unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    matrix.data /= np.repeat(norms, np.diff(matrix.indptr))
    return matrix


def _spread_out(vectors: sparse.csr_array, count: int, rng: np.random.Generator) -> Array:
    """Choose the first centroids as k-means++ does, among a sample of the sentences."""
    sample = vectors[rng.permutation(vectors.shape[0])[: 20 * count]]
    centroids = np.zeros((vectors.shape[1], count), np.float32)
    distances = (np.diff(sample.indptr) > 0).astype(np.float64)
    for part in range(count):
        if not distances.any():
            break
        centroids[:, part] = sample[[rng.choice(len(distances), p=distances / distances.sum())]].toarray()[0]
        distances = np.clip(1 - sample @ centroids[:, part], 0, distances)
    return centroids
