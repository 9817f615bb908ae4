"""The four retrieval runs of Doucet's thesis (figure 5.4), on Cranfield.

python -m benchmarks.thesis_runs

As in the thesis there is no stemming and no stop list. A Cranfield topic is a question with no keywords, so each of its
sentences is taken as a keyphrase. The thesis gives no mining thresholds for these runs; ours were not tuned.
"""

from collections import Counter
from itertools import chain, pairwise

import numpy as np
from scipy import sparse

from benchmarks.corpora import CORPORA
from filterd.cli.reading import Reader
from filterd.core.records import Document
from filterd.offline.evaluation.measures import evaluate
from filterd.offline.trec.qrels import read_qrels
from filterd.phrases.description import descriptors_by_document, pairs_by_sequence
from filterd.phrases.mining import mine
from filterd.phrases.pairs import PRESETS, key_pairs, ordered_pairs, word_share
from filterd.phrases.sentences import read_sentences
from filterd.profiles.topic_files import read_topics

FOLDER = CORPORA / "cranfield"
MIN_SUPPORT = 5
MAX_WORD_FREQUENCY = 900
DEPTH = 1000


def as_codes(sentences, document_count):
    """Return each document as a list of sentences, each a list of word codes."""
    codes = sentences.codes[sentences.words].tolist()
    documents = [[] for _ in range(document_count)]
    for document, (start, end) in zip(sentences.documents, pairwise(sentences.bounds), strict=True):
        documents[document].append(codes[start:end])
    return documents


def mined_pairs(sentences, found, max_distance):
    """Return for each document how often each pair is in its descriptors."""
    membership, keys = pairs_by_sequence(found, max_distance)
    pairs = list(zip(sentences.codes[keys >> 32].tolist(), sentences.codes[keys & 0xFFFFFFFF].tolist(), strict=True))
    counts = descriptors_by_document(sentences, found) @ membership.astype(np.float32)
    rows = (slice(start, end) for start, end in pairwise(counts.indptr))
    return [
        Counter(dict(zip(map(pairs.__getitem__, counts.indices[row]), counts.data[row], strict=True))) for row in rows
    ]


def words(text):
    return Counter(chain.from_iterable(text))


def pairs(text, max_distance):
    return Counter((first, second) for line in text for first, second, _ in ordered_pairs(line, max_distance))


def matrices(queries, documents):
    """Return both sets of bags over the documents' features, and the features' idf."""
    columns = {feature: column for column, feature in enumerate(dict.fromkeys(chain.from_iterable(documents)))}

    def matrix(bags):
        cells = [
            (row, columns[key], value) for row, bag in enumerate(bags) for key, value in bag.items() if key in columns
        ]
        rows, used, values = zip(*cells, strict=True)
        return sparse.csr_array((np.array(values, float), (rows, used)), (len(bags), len(columns)))

    counts = matrix(documents)
    return matrix(queries), counts, sparse.diags_array(np.log(len(documents) / np.bincount(counts.indices)))


def cosines(queries, documents):
    *counts, idf = matrices(queries, documents)
    left, right = (part @ idf for part in counts)
    norms = [np.sqrt(part.multiply(part).sum(axis=1)).clip(1e-12) for part in (left, right)]
    return (left @ right.T).toarray() / np.outer(*norms)


def advanced(word_scores, queries, held_pairs, preset):
    """Section 5.3: reward each key pair that a document's descriptors hold, and mix that with the word score."""
    integrities, counts, idf = matrices([key_pairs(query, preset) for query in queries], held_pairs)
    phrase_scores = (integrities @ idf @ counts.sign().T).toarray()
    share = np.array([[word_share(query)] for query in queries])
    return share * max_norm(word_scores) + (1 - share) * max_norm(phrase_scores)


def max_norm(scores):
    return scores / scores.max(axis=1, keepdims=True).clip(1e-12)


def thesis_runs(documents, topics):
    """Yield each run's name, and its scores by topic and document."""
    sentences = read_sentences([documents])
    texts = as_codes(sentences, len(documents))
    queries = as_codes(read_sentences([topics]), len(topics))
    found = mine(sentences.words, sentences.bounds, MIN_SUPPORT, max_word_frequency=MAX_WORD_FREQUENCY)
    print(f"{len(found.supports):,} maximal frequent sequences in {len(sentences.documents):,} sentences")

    word_scores = cosines(list(map(words, queries)), list(map(words, texts)))
    yield "WVSM", word_scores
    yield "VSM-AdjBig", cosines(*([words(text) + pairs(text, 0) for text in side] for side in (queries, texts)))
    described = [words(text) + held for text, held in zip(texts, mined_pairs(sentences, found, None), strict=True)]
    yield "MFS-Big", cosines([words(query) + pairs(query, None) for query in queries], described)
    for name, preset in PRESETS.items():
        held_pairs = mined_pairs(sentences, found, preset.max_distance)
        yield f"MFS-Adv, {name}", advanced(word_scores, queries, held_pairs, preset)


def main():
    documents = list(Reader(None).documents([FOLDER / "docs.jsonl.gz"]))
    topics = [Document(topic.name, text=topic.settings.description) for topic in read_topics(FOLDER / "topics.txt")]
    qrels = read_qrels(FOLDER / "qrels.txt")
    for name, scores in thesis_runs(documents, topics):
        run = {
            topic.id: {
                documents[at].id: float(row[at]) for at in np.argsort(-row, kind="stable")[:DEPTH] if row[at] > 0
            }
            for topic, row in zip(topics, scores, strict=True)
        }
        overall = evaluate(qrels, run).overall
        print(f"{name:22} MAP {overall['map']:.3f}  P@10 {overall['P_10']:.3f}")


if __name__ == "__main__":
    main()
