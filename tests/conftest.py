import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from tests.kafka.broker import Broker
from tests.kafka.memory.broker import MemoryBroker

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `filterd` does: idle threads spin, and a fork would lose them
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The files that use the real broker take longest, so they go first, and no worker is left with one at the end."""
    slow_files = {item.path for item in items if item.get_closest_marker("kafka")}
    items.sort(key=lambda item: item.path not in slow_files)


@pytest.fixture(scope="session", autouse=True)
def state_home(tmp_path_factory):
    """A console that is given no --data must not touch the archives of whoever runs the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session")
def real_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="module")
def memory_broker():
    with MemoryBroker() as running:
        yield running


@pytest.fixture
def broker(request):
    """The real broker for a test that is marked `kafka`, and otherwise the one in memory."""
    return request.getfixturevalue("real_broker" if request.node.get_closest_marker("kafka") else "memory_broker")


@pytest.fixture(scope="session")
def corpora():
    """The folder of public corpora. They are not part of the project, so only CI insists on them."""
    folder = Path(os.environ.get("FILTERD_CORPORA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "reuters").is_dir():
        _give_up(f"no corpora in {folder}; set FILTERD_CORPORA")
    return folder.resolve()


@pytest.fixture(scope="session")
def standard_encoder():
    """The folder of the standard encoder's files, which are fetched from the Hub once."""
    from filterd.learning.meaning import encoder

    try:
        return encoder._fetched(encoder.STANDARD_ENCODER, encoder.STANDARD_REVISION)[0].parent
    except encoder.EncoderUnavailable as error:
        _give_up(str(error))


@pytest.fixture(scope="session")
def chromium():
    return (
        shutil.which("chromium")
        or shutil.which("google-chrome")
        or _give_up("no Chromium (Debian: apt install chromium)")
    )


def _give_up(reason):
    (pytest.fail if os.environ.get("FILTERD_REQUIRE_ALL") else pytest.skip)(reason)
