"""The quantiser, the word histogram and the Slant vector, against the paper's formulas."""

from itertools import pairwise

import numpy as np
import pytest

from filterd.core.records import Document
from filterd.learning.solvers.weibull import DEFAULT_WEIBULL, fit_weibull
from filterd.model.arrays import Weibull
from filterd.signals.batch import TokenisedBatch
from filterd.signals.visa import histogram, slant
from filterd.signals.visa.prototypes import prototypes_of
from filterd.signals.visa.quantiser import BINS, quantise, quantiser_of
from filterd.text.tokens import SENTENCE_START
from tests.invented import stories

WEIBULL = Weibull(a=0.002, b=3.0, largest=1e6)


def plain_share_above(weibull, magnitudes):
    depths = np.maximum(-2.6 * np.log10(magnitudes.astype(float) / weibull.largest), 0)
    return 1 - np.exp(-weibull.a * depths**weibull.b)


def drawn_from(weibull, count):
    depths = np.random.default_rng(0).weibull(weibull.b, count) * weibull.a ** (-1 / weibull.b)
    return (weibull.largest * 10 ** (-depths / 2.6)).astype(np.float32)


def test_bins_are_equally_probable_under_the_distribution():
    magnitudes = drawn_from(WEIBULL, 50_000)
    shares = plain_share_above(WEIBULL, magnitudes) * BINS
    clear = np.abs(shares - shares.round()) > 0.01  # of a bin's edge
    assert np.array_equal(quantise(quantiser_of(WEIBULL), magnitudes)[clear], shares.astype(int)[clear])


def test_codes_outside_the_range_get_the_end_bins():
    outside = np.array([1e7, np.inf, 1e-30, 0], np.float32)
    assert quantise(quantiser_of(WEIBULL), outside).tolist() == [0, 0, BINS - 1, BINS - 1]


def test_the_fit_finds_the_distribution_of_its_sample():
    magnitudes = drawn_from(WEIBULL, 100_000)
    assert plain_share_above(fit_weibull(magnitudes), magnitudes) == pytest.approx(
        plain_share_above(WEIBULL, magnitudes), abs=0.01
    )


@pytest.mark.parametrize("magnitudes", [[], [97], [97, 97], [97, 98], [97, np.inf], [97] * 50 + [1e20]])
def test_any_collection_gives_a_usable_quantiser(magnitudes):
    bins = quantise(quantiser_of(fit_weibull(np.array(magnitudes, np.float32))), np.array([50, 1e5], np.float32))
    assert BINS > bins[0] >= bins[1]


@pytest.mark.parametrize("size", [2, 4, 8, 32])
def test_the_slant_matrix_is_orthonormal_with_a_flat_and_a_straight_row(size):
    matrix = slant.slant_matrix(size)
    straight = np.arange(size - 1, -size, -2)
    assert matrix @ matrix.T == pytest.approx(np.eye(size))
    assert matrix[0] == pytest.approx(np.full(size, size**-0.5))
    assert matrix[1] == pytest.approx(straight / np.linalg.norm(straight))


def unit(vector):
    return vector / (np.linalg.norm(vector) or 1)


def plain_views(documents):
    """Return each document's histogram and Slant vector, a sentence at a time as the paper does."""
    batch, views = TokenisedBatch(documents, DEFAULT_WEIBULL), []
    for start, end in pairwise(batch.tokens.bounds[::2]):
        bins = batch.bins[start:end].astype(int)
        sentences = np.split(bins + 1, np.flatnonzero(batch.tokens.flags[start:end] & SENTENCE_START))
        total = sum(slant.slant_matrix() @ np.pad(words[:32], (0, 32 - len(words[:32]))) for words in sentences)
        views.append((unit(np.bincount(bins, minlength=BINS)), unit(total)))
    return views


@pytest.mark.parametrize("view", [0, 1], ids=["histogram", "slant"])
def test_the_nearest_prototype_is_the_one_at_the_least_euclidean_distance(view):
    examples, documents = stories(12, seed=1), [*stories(20), Document("long", text="word after word " * 20)]
    prototypes, batch = (
        prototypes_of(TokenisedBatch(examples, DEFAULT_WEIBULL)),
        TokenisedBatch(documents, DEFAULT_WEIBULL),
    )
    pairs = np.arange(len(documents)), np.zeros(len(documents), np.int64)
    if view == 0:
        table = histogram.build_table([[one.histogram for one in prototypes]])
        cosines, nearest = histogram.nearest(table, batch.tokens, batch.bins, *pairs)
    else:
        cosines, nearest = slant.nearest(slant.build_table([[one.slant for one in prototypes]]), batch.slants, *pairs)
    theirs = np.array([views[view] for views in plain_views(examples)])
    distances = np.array([np.linalg.norm(theirs - views[view], axis=1) for views in plain_views(documents)])
    assert nearest.tolist() == distances.argmin(axis=1).tolist()
    assert cosines == pytest.approx(1 - distances.min(axis=1) ** 2 / 2, abs=1e-5)
