import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from filterd.phrases.vocabulary import WordVocabulary


@given(st.lists(st.lists(st.integers(0, 30) | st.integers(0, 2**64 - 1))))
def test_equals_a_dictionary(batches):
    vocabulary, known = WordVocabulary(), {}
    for batch in batches:
        new = [code for code in dict.fromkeys(batch) if code not in known]
        ids, firsts = vocabulary.add(np.array(batch, np.uint64))
        assert ids.tolist() == [known.setdefault(code, len(known)) for code in batch]
        assert firsts.tolist() == [batch.index(code) for code in new]
    assert vocabulary.codes.tolist() == list(known)
