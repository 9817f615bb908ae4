"""The peers in speed, whose job is that of filterd: JSON in, matches out."""

import json
import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.svm import LinearSVC

from benchmarks import prepared
from benchmarks.peers.features import TOKEN

_WORD = re.compile(r"\w\w+")


def _text_of(record: dict) -> str:
    return f"{record.get('title', '')}\n{record.get('text', '')}"


def _encoded(record: dict, profile: str, score: float) -> bytes:
    match = {"profile": profile, "doc_id": record["id"], "score": score, "title": record.get("title", "")}
    return json.dumps(match).encode()


class ScikitPeer:
    """HashingVectorizer with word pairs, tf-idf, and a linear SVM for each topic in one sparse matrix."""

    def __init__(self, labelled: Sequence[dict], by_character: bool = False) -> None:
        pattern = TOKEN.pattern if by_character else _WORD.pattern
        self._hasher = HashingVectorizer(
            token_pattern=pattern, ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
        )
        self._tf_idf = TfidfTransformer(sublinear_tf=True)
        rows = self._tf_idf.fit_transform(self._hasher.transform(map(_text_of, labelled)))
        self._topics = sorted({topic for record in labelled for topic in record["topics"]})
        weights, biases = [], []
        for topic in self._topics:
            svm = LinearSVC(class_weight="balanced", tol=0.1, dual=True, random_state=0)
            own = svm.fit(rows, [topic in record["topics"] for record in labelled]).coef_.astype(np.float32)
            own[np.abs(own) < np.partition(np.abs(own[0]), -5000)[-5000]] = 0  # as many weights as filterd keeps
            weights.append(sparse.csr_matrix(own))
            biases.append(svm.intercept_[0])
        self._weights, self._biases = sparse.vstack(weights).T.tocsr(), np.array(biases, np.float32)

    def match(self, values: Sequence[bytes]) -> list[bytes]:
        records = [json.loads(value) for value in values]
        if not records:
            return []
        rows = self._tf_idf.transform(self._hasher.transform(map(_text_of, records)), copy=False)
        scores = (rows @ self._weights).toarray() + self._biases
        return [
            _encoded(records[row], self._topics[column], float(scores[row, column]))
            for row, column in zip(*np.nonzero(scores > 0), strict=True)
        ]


class WabbitPeer:
    """Vowpal Wabbit's one-against-all for several labels, with word pairs, through its Python binding."""

    def __init__(self, labelled: Sequence[dict]) -> None:
        from vowpalwabbit import Workspace

        self._topics = sorted({topic for record in labelled for topic in record["topics"]})
        self._workspace = Workspace(f"--multilabel_oaa {len(self._topics)} --ngram 2 -b 24 --quiet")
        for record in labelled:
            if record["topics"]:
                labels = ",".join(str(self._topics.index(topic)) for topic in record["topics"])
                self._workspace.learn(labels + self._features(record))

    def match(self, values: Sequence[bytes]) -> list[bytes]:
        return [
            _encoded(record, self._topics[label], 1.0)
            for record in map(json.loads, values)
            for label in self._workspace.predict(self._features(record))
        ]

    @staticmethod
    def _features(record: dict) -> str:
        return " | " + " ".join(_WORD.findall(_text_of(record).lower()))


@cache
def reuters_peers() -> dict[str, WabbitPeer | ScikitPeer]:
    labelled = prepared.records("reuters", "train")
    return {"Vowpal Wabbit": WabbitPeer(labelled), "scikit-learn": ScikitPeer(labelled)}
