"""Training `fused` on what people usually have: some keywords, a few examples, judgements, and perhaps a background."""

from typing import NamedTuple

import numpy as np

from filterd.kernel import Array
from filterd.learning import matrix
from filterd.learning.collection import Collection
from filterd.learning.evidence import rarities, strongest
from filterd.learning.svm import separate
from filterd.signals.vectors import Vectors

P = dict(
    piv=0.3,
    wp=0.6,
    k=15,
    kw=0.5,
    ex=0.03,
    rf=1.0,
    C=1.0,
    Cn=1.0,
    Cb=20.0,
    nb=1000,
    top=300,
    tper=30,
    tmax=3000,
    own=0.8,
    beta=1.5,
    rfd=0.0,
    qw=1.0,
    ip=1.0,
    neg2=2,
    kd=0.0,
    negp=1.0,
    own2=0.8,
    fs=1.0,
)


class Background(Collection):
    _postings = None

    @property
    def pivot(self):
        return P["piv"] * (self.typical_mass if len(self) else 150.0)

    def rarities(self, terms):
        return rarities(terms, matrix.counts_in(self.vocabulary, terms), len(self), P["wp"])

    def scores(self, terms, weights):
        if self._postings is None or self._piv != self.pivot:
            self._piv = self.pivot
            rows = matrix.project(self.batch.vectors, np.arange(len(self)), self.vocabulary, self.pivot)
            self._postings = matrix.transpose(rows, len(self.vocabulary.terms))
            self.means = matrix.column_sums(
                rows, np.full(len(self), 1 / max(1, len(self))), len(self.vocabulary.terms), False
            )
            r = rarities(self.vocabulary.terms, self.vocabulary.counts, len(self), P["wp"])
            self.norm = np.sqrt(np.sum((rows.values * r[rows.columns]) ** 2) / len(self)) if len(self) else 1.0
        return matrix.combine_rows(self._postings, matrix.numbers_in(self.vocabulary, terms), weights, len(self))


class Fit(NamedTuple):
    terms: Array
    weights: Array
    bias: float
    held: Array
    background: Array
    norm: float


def fit(known: Vectors, relevant: Array, weights: Array, is_query: Array, bg: Background, unknown: Array) -> Fit:
    n = len(bg)
    pivot = bg.pivot
    bg.scores(np.empty(0, np.uint64), np.empty(0))
    known = known._replace(masses=np.where(is_query, known.masses - pivot, known.masses).astype(np.float32))
    pos = np.flatnonzero(relevant)
    npos = weights[pos].sum()
    voc = matrix.vocabulary_of(known.terms)
    rows = matrix.project(known, np.arange(len(relevant)), voc, pivot)
    cols = matrix.numbers_in(bg.vocabulary, voc.terms)
    df = matrix.counts_in(bg.vocabulary, voc.terms)
    pseudo, negs = np.empty(0, np.int64), np.empty(0, np.int64)
    if n:
        idf = rarities(voc.terms, df, n, P["wp"])
        cen = matrix.column_sums(rows, weights * relevant / max(npos, 1e-9), len(voc.terms), False)
        w0 = np.maximum(cen - P["beta"] * np.where(cols >= 0, bg.means[cols], 0), 0) * idf**2 * (df > 0)
        kept = strongest(voc.terms, w0 * np.sqrt(df), 300)
        s0 = bg.scores(voc.terms[kept], w0[kept])
        order = np.flatnonzero(unknown)
        order = order[np.argsort(-s0[order], kind="stable")]
        pseudo = order[: min(P["k"], len(order) // 50)]
        pseudo = pseudo[s0[pseudo] > 0]
        negs = np.sort(order[int(P["ex"] * len(order)) :])[: P["nb"]]
    allv = matrix.join([known, matrix.take(bg.batch.vectors, pseudo)])
    rel = np.r_[relevant, np.ones(len(pseudo), bool)]
    pw = P["kw"] / max(len(pseudo), 1) / (1 + P["kd"] * npos)
    wt = np.r_[weights, np.full(len(pseudo), pw)]
    voc = matrix.vocabulary_of(allv.terms)
    rows = matrix.project(allv, np.arange(len(rel)), voc, pivot)
    a = matrix.column_sums(rows, np.r_[weights * relevant, np.full(len(pseudo), pw * P["fs"])], len(voc.terms), True)
    use = (a >= 0.99 * min(1, weights[pos].min(initial=1))) | (voc.counts >= P["neg2"])
    terms, a = voc.terms[use], a[use]
    voc = matrix.vocabulary_of(terms)
    rows = matrix.stack(
        matrix.project(allv, np.arange(len(rel)), voc, pivot), matrix.project(bg.batch.vectors, negs, voc, pivot)
    )
    df = matrix.counts_in(bg.vocabulary, terms)
    idf = rarities(terms, df, n, P["wp"]) / bg.norm
    var = (
        idf ** (2 * P["ip"])
        * idf.mean() ** (2 - 2 * P["ip"])
        * ((1 + a) / (1 + P["rfd"] * npos * (df + 1) / (n + 1))) ** P["rf"]
    )
    targets = np.r_[np.where(rel, 1.0, -1.0), -np.ones(len(negs))]
    costs = np.r_[wt * np.where(rel, P["C"], P["Cn"]), np.full(len(negs), P["Cb"] / max(1, len(negs)))]
    if not len(negs):
        rows = matrix.stack(rows, matrix.Matrix(np.zeros(2, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32)))
        targets, costs = np.r_[targets, -1.0], np.r_[costs, P["Cb"]]
    sep = separate(rows, targets, costs, var.astype(np.float32))
    w = sep.weights.astype(np.float64)
    kept = strongest(
        terms, np.abs(w) * np.sqrt(df + a + 1) * idf ** P["negp"], min(P["tmax"], P["top"] + P["tper"] * len(relevant))
    )
    wp = np.zeros(len(w))
    wp[kept] = w[kept]
    duals = sep.own_shares
    # own share under the kept terms
    sq_all = matrix.times(rows._replace(values=rows.values**2), var)
    sq_kept = matrix.times(rows._replace(values=rows.values**2), var * (wp != 0))
    own = duals * sq_kept / np.maximum(sq_all, 1e-12)
    held = (matrix.times(rows, wp) - P["own"] * own)[: len(relevant)]
    sb = bg.scores(terms[kept], w[kept])
    sb[np.r_[pseudo, negs]] -= P["own2"] * own[len(relevant) : len(relevant) + len(pseudo) + len(negs)]
    return Fit(terms[kept], w[kept], sep.bias, held, sb[unknown], float(np.sqrt(np.sum(w[kept] ** 2 / idf[kept] ** 2))))


def learn_from_examples(evidence, judged, judged_weights, bg):
    from filterd.learning.calibration import fit_logistic, probability, threshold_for
    from filterd.learning.evidence import query_of
    from filterd.learning.phrase_profile import learn_phrases
    from filterd.learning.prototypes import PROTOTYPES, prototypes_of
    from filterd.matching.batch import Batch
    from filterd.model.schema import Scoring

    docs = [query_of(evidence.settings), *evidence.examples, *evidence.counterexamples, *(j.document for j in judged)]
    rel = np.array(
        [True] * (1 + len(evidence.examples)) + [False] * len(evidence.counterexamples) + [j.relevant for j in judged]
    )
    v = Batch(docs, bg.batch.weibull).vectors
    ok = np.flatnonzero(v.masses > 0)
    if not rel[ok].any():
        return Scoring(bias=-12.0)
    unknown = np.ones(len(bg), bool)
    f = fit(matrix.take(v, ok), rel[ok], np.ones(len(ok)), ok == 0, bg, unknown)
    scale = max(np.quantile(f.background, 0.99), 0.05 * f.norm) if len(bg) > 100 else 0.15 * f.norm
    isj = ok >= len(docs) - len(judged)
    b, a = fit_logistic(
        np.array([np.ones(isj.sum()), f.held[isj] / scale - 1]),
        rel[ok][isj],
        np.array([-0.7, 4.0]),
        np.array([1.5, 1.0]),
    )
    pos = [d for d, r in zip(docs[1:], rel[1:]) if r]
    phrases, pairs = learn_phrases(evidence.settings, pos, bg, unknown)
    return Scoring(
        f.terms.tobytes(),
        (f.weights * a / scale).astype("<f4").tobytes(),
        bg.pivot,
        phrases,
        pairs,
        prototypes_of(pos[-PROTOTYPES:], bg.batch.weibull),
        float(b - a),
        0.5 if pairs else 0.0,
        threshold=threshold_for(evidence.settings.aim, probability(b - a + f.background * a / scale)),
    )
