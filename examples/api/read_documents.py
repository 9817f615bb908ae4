"""Read documents from a file, skip a bad record, and make a document of a record of your own."""

from pathlib import Path
from tempfile import TemporaryDirectory

from filterd import api

with TemporaryDirectory() as folder:
    path = Path(folder, "notes.csv")
    path.write_text("id,timestamp,text\nn1,2025-03-03,The harvest has begun.\nn2,2025-03-04,Silos, full.\n")
    rejected: list[str] = []  # without `on_reject`, the first bad record raises api.BadRecord
    for document in api.read_documents(path, on_reject=rejected.append):
        print(document.id, document.timestamp, document.text)
print("rejected:", len(rejected))

page = api.document_of({"id": 7, "html": "<p>Barley is <b>dear</b>.</p>", "desk": "markets"})
print(page.id, page.text, page.meta)

post = api.document_of({"id": 8, "post": {"words": "Rye is cheap."}}, fields={"post.words": "text"})
print(post.id, post.text)

# Output:
# n1 2025-03-03 00:00:00+00:00 The harvest has begun.
# rejected: 1
# 7 Barley is dear. {'desk': 'markets'}
# 8 Rye is cheap.
