import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service import wire_service
from tests.service.console.client import Console
from tests.service.harness import PATIENCE, QUICK, Deployment


@pytest.fixture(scope="module")
def earlier_stories():
    """Ten hours of the wire, unless a module has its own."""
    return [story for hour in wire_service.hours(10) for story in hour]


@pytest.fixture(scope="module")
def site(memory_broker, tmp_path_factory, earlier_stories):
    """A replica with no model file, which has read the earlier stories."""
    with Deployment(memory_broker.address, None, tmp_path_factory.mktemp("site"), forked=True, **QUICK) as deployment:
        deployment.send(earlier_stories)
        deployment.start().wait_ready()
        deployment.await_matching()
        yield deployment


@pytest.fixture(scope="module")
def console(site):
    running = Console(site, console_hosts="filter.example").wait_ready()
    yield running
    assert not running.events("a call failed")


@pytest.fixture(scope="module")
def browser(chromium):
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
