from contextlib import ExitStack

import pytest

from tests.service import wire_service
from tests.service.harness import QUICK, Deployment
from tests.service.notifications.mocks import Receiver


@pytest.fixture(scope="session")
def wire_model(tmp_path_factory):
    return wire_service.write_model(tmp_path_factory.mktemp("model") / "wire.model")


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def deploy(broker, tmp_path):
    """Makes deployments with short timeouts and forked processes. Their logs are shown if the test fails."""
    with ExitStack() as deployments:
        yield lambda model, **settings: deployments.enter_context(
            Deployment(broker.address, model, tmp_path, **QUICK | {"forked": True} | settings)
        )
    for log in sorted(tmp_path.glob("*.log")):
        print(f"{log.name}:\n{log.read_text()[-5000:]}")
