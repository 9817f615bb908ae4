"""Every batch equals the plain reference, whatever came before it and whatever another thread is loading."""

from concurrent.futures import ThreadPoolExecutor

from filterd.core.records import Document
from tests.fuzz import noise
from tests.fuzz.runner import note
from tests.text.reference import assert_equals_reference


def check(chance):
    batches = [
        [Document("", noise.text(chance, 4), noise.text(chance, 40)) for _ in range(chance.randint(1, 3))]
        for _ in range(2)
    ]
    note([(document.title, document.text) for batch in batches for document in batch])
    with ThreadPoolExecutor(chance.choice([1, 1, 2])) as threads:
        list(threads.map(assert_equals_reference, batches))
