import re
import subprocess
import sys
import tomllib
from dataclasses import fields

import pytest
import yaml

from filterd.service.settings import DaemonSettings, load_settings


@pytest.fixture
def compose(folder):
    return yaml.safe_load((folder / "compose.yaml").read_text())["services"]


@pytest.fixture
def kustomization(folder):
    return yaml.safe_load((folder / "kubernetes/kustomization.yaml").read_text())


def test_the_compose_file_fits_its_schema(folder):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", "compose.yaml"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_compose_opens_ports_on_loopback_only_and_has_no_default_password(compose):
    ports = [port for service in compose.values() for port in service.get("ports", ())]
    assert ports
    assert all(port.startswith("127.0.0.1:") for port in ports)
    assert compose["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"].startswith("${GRAFANA_PASSWORD:?")


def test_compose_mounts_folders_that_exist(folder, compose):
    mounts = [mount for service in compose.values() for mount in service.get("volumes", ())]
    paths = [path for mount in mounts for path in re.findall(r"\.\.?/[\w/]+", mount)]
    assert paths
    assert [path for path in paths if not (folder / path).is_dir()] == []


def test_the_kubernetes_manifests_fit_their_schemas(folder, kustomization):
    import kubernetes_validate

    files = {path.name for path in (folder / "kubernetes").iterdir()}
    assert files == {"kustomization.yaml", *kustomization["resources"]}
    for name in kustomization["resources"]:
        kubernetes_validate.validate(yaml.safe_load((folder / "kubernetes" / name).read_text()), "1.33", strict=True)


def test_every_variable_is_a_setting_with_a_valid_value(compose, kustomization):
    known = {f"FILTERD_{setting.name.upper()}" for setting in fields(DaemonSettings)}
    in_kubernetes = dict(literal.split("=") for literal in kustomization["configMapGenerator"][0]["literals"])
    for environment in (compose["filterd"]["environment"], in_kubernetes):
        assert set(environment) <= known
        assert load_settings({}, environment=environment).brokers == ("kafka:9092",)


def test_image_tags_follow_the_version(folder, compose, kustomization):
    version = tomllib.loads((folder.parent / "pyproject.toml").read_text())["project"]["version"]
    assert compose["filterd"]["image"] == f"filterd:{version}"
    assert kustomization["images"][0]["newTag"] == version
