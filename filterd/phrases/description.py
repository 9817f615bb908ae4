"""The size and density of the description that sequences give of documents (section 3.2.2 of Doucet's thesis)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from filterd.core.kernel import Array
from filterd.core.progress import Progress, quiet
from filterd.phrases.mining import DEFAULT_BUDGET, Budget, Sequences
from filterd.phrases.sentences import Sentences, occurrences

_DOCUMENTS_AT_A_TIME = 500
_BYTES_FOR_AN_ENTRY = 64  # a pair in a sequence, or a sequence in a sentence


class PhraseDescription(NamedTuple):
    descriptors: int  # each document's sequences, summed over the documents
    pairs: int  # the distinct ordered word pairs in each document's sequences, summed likewise

    @property
    def density(self) -> float:
        return self.pairs / self.descriptors if self.descriptors else 0.0


def describe(
    sentences: Sentences,
    sequences: Sequences,
    max_gap: int | None = None,
    budget: Budget = DEFAULT_BUDGET,
    progress: Progress = quiet,
) -> PhraseDescription:
    lengths = np.diff(sequences.bounds)
    budget.check_memory(0, _BYTES_FOR_AN_ENTRY * int((lengths * (lengths - 1) // 2 + sequences.supports).sum()))
    descriptors = descriptors_by_document(sentences, sequences, max_gap, progress)
    pairs = pairs_by_sequence(sequences)[0]
    starts = range(0, descriptors.shape[0], _DOCUMENTS_AT_A_TIME)
    return PhraseDescription(
        descriptors.nnz, sum((descriptors[at : at + _DOCUMENTS_AT_A_TIME] @ pairs).nnz for at in starts)
    )


def descriptors_by_document(
    sentences: Sentences, sequences: Sequences, max_gap: int | None = None, progress: Progress = quiet
) -> sparse.csr_array:
    """Return, for each document and sequence, how many of the document's sentences have the sequence."""
    stretches = [(np.empty(0, np.int32),) * 2, *occurrences(sentences, sequences, max_gap, progress)]
    holders, found = map(np.concatenate, zip(*stretches, strict=True))
    shape = sentences.documents.max(initial=-1) + 1, len(sequences.supports)
    return sparse.csr_array((np.ones(len(found), np.float32), (sentences.documents[holders], found)), shape)


def pairs_by_sequence(sequences: Sequences, max_distance: int | None = None) -> tuple[sparse.csr_array, Array]:
    """Return which ordered pairs each sequence has, and each column's pair as `first << 32 | second`."""
    lengths = np.diff(sequences.bounds)
    owners = np.arange(len(lengths)).repeat(lengths)
    places = np.arange(len(owners))
    rows, keys = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for distance in range(lengths.max(initial=0) if max_distance is None else max_distance + 1):
        places = places[places + distance + 1 < sequences.bounds[owners[places] + 1]]
        rows.append(owners[places])
        keys.append(sequences.words[places].astype(np.int64) << 32 | sequences.words[places + distance + 1])
    pairs, columns = np.unique(np.concatenate(keys), return_inverse=True)
    matrix = sparse.csr_array(
        (np.ones(len(columns), np.bool_), (np.concatenate(rows), columns)), (len(lengths), len(pairs))
    )
    return matrix, pairs
