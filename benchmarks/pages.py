"""How much of real pages' articles and boilerplate is kept, and how fast: `python -m benchmarks.pages`.

The pages are from trafilatura's evaluation set, whose authors listed passages inside and outside each article.

resiliparse's extractor keeps 0.973 and 0.242 of the same passages. filterd does not use it, because its time and output
grow with the square of the nesting: 40,000 nested lists gave 1.6 GB of text.
"""

import gzip
import json
import time

from benchmarks.corpora import CORPORA
from filterd.documents.markup.html import read_html


def read_pages():
    with gzip.open(CORPORA / "pages" / "pages.jsonl.gz") as lines:
        return list(map(json.loads, lines))


def share_kept(pages, texts, key):
    kept = [_words(passage) in _words(text) for page, text in zip(pages, texts, strict=True) for passage in page[key]]
    return sum(kept) / len(kept)


def _words(text):
    return " ".join(text.split())


def measure(pages, article_only):
    """Each page is read once, as on a second reading the names of its elements would be remembered."""
    began = time.process_time()
    texts = [read_html(page["html"], article_only=article_only).text for page in pages]
    return texts, 1000 * (time.process_time() - began) / len(pages)


def main():
    pages = read_pages()
    print(f"{'':24} content  boilerplate  CPU ms a page")
    for name, article_only in (("article", True), ("whole pages", False)):
        texts, milliseconds = measure(pages, article_only)
        for part, some in (("", slice(None)), (", odd pages", slice(1, None, 2))):
            content, boilerplate = (share_kept(pages[some], texts[some], key) for key in ("with", "without"))
            print(f"{name + part:24} {content:7.3f} {boilerplate:12.3f} {milliseconds:14.2f}")


if __name__ == "__main__":
    main()
