import pytest

from filterd.documents.decoding import Decoder
from filterd.documents.files import read_documents


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write files, read a path, and return the documents and the rejects."""
    monkeypatch.chdir(tmp_path)

    def write_and_read(files, path=None, **aliases):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        rejects = []
        return list(read_documents([path] if path else files, Decoder(aliases), rejects.append)), rejects

    return write_and_read
