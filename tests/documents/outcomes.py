"""Sorting what a format's reader yields into documents and rejections."""

from filterd.documents.chunks import JsonLines


def drain_into(documents, rejects, outcomes):
    """The lists keep what came before, if the reader raises."""
    for outcome in filter(None, outcomes):
        if isinstance(outcome, JsonLines):
            batch = outcome.decode()
            documents += batch.documents
            rejects += batch.rejects
        else:
            (rejects if isinstance(outcome, str) else documents).append(outcome)
