import os
import re
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Prints the cached kernels that the build leaves uncompiled. One that another kernel calls is compiled into that.
UNCOMPILED = """
import importlib, pkgutil, runpy, sys
from numba.core.dispatcher import Dispatcher
import filterd

runpy.run_path(sys.argv[1], run_name="__main__")
names = [module.name for module in pkgutil.walk_packages(filterd.__path__, "filterd.")]
modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
kernels = {value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)}
called = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
print([kernel.__name__ for kernel in kernels if not kernel.signatures and kernel.__name__ not in called])
"""


def test_the_build_compiles_every_kernel(folder):
    command = [sys.executable, "-c", UNCOMPILED, folder / "image/compile_kernels.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1] == "[]"


def test_the_lock_pins_every_dependency_by_hash_and_names_no_index(folder):
    lock = (folder / "image/requirements.lock").read_text()
    pins = dict(re.findall(r"^([\w.-]+)==(\S+) \\\n +--hash=sha256:", lock, re.MULTILINE))
    assert len(pins) == len(re.findall(r"^\S", lock, re.MULTILINE))
    assert "://" not in lock
    project = tomllib.loads((folder.parent / "pyproject.toml").read_text())
    for needed in map(Requirement, project["project"]["dependencies"] + project["build-system"]["requires"]):
        pin = pins.get(canonicalize_name(needed.name))
        assert pin and pin in needed.specifier, f"the lock lacks {needed}: run deploy/image/lock"


def test_the_health_check_passes_only_on_200(folder):
    statuses = [200, 503]

    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(statuses.pop(0) if self.path == "/healthz" else 404)
            self.end_headers()

    def check():
        environment = os.environ | {"FILTERD_LISTEN": f"0.0.0.0:{server.server_port}"}
        return subprocess.run([sys.executable, folder / "image/healthcheck"], env=environment).returncode

    with HTTPServer(("127.0.0.1", 0), Health) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        answers = [check(), check()]
        server.shutdown()
    assert [*answers, check()] == [0, 1, 1]
