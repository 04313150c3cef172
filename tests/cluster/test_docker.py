import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.compose import SECRETS, config
from tests.support.harness import ROOT

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def services():
    checked = config(dict.fromkeys(SECRETS, "secret"))
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


def test_hadolint_accepts_the_dockerfile():
    linted = subprocess.run([Path(sys.executable).parent / "hadolint", ROOT / "docker/Dockerfile"], capture_output=True)
    assert linted.returncode == 0, linted.stdout


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    checked = config({name: "secret" for name in SECRETS if name != missing})
    assert checked.returncode != 0
    assert missing in checked.stderr


def test_ports_are_published_on_loopback_only(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_every_lasting_service_has_a_health_check(services):
    assert [name for name, service in services.items() if "healthcheck" not in service] == ["bucket"]


def test_only_the_gpu_profile_asks_for_a_gpu(services):
    assert {name: item["profiles"] for name, item in services.items() if item.get("deploy")} == {"gpu-worker": ["gpu"]}


def test_one_service_builds_the_image_and_all_that_use_it_wait_for_that_one(services):
    def needs(name):
        return {name}.union(*map(needs, services[name].get("depends_on", {})))

    (builder,) = [name for name, service in services.items() if "build" in service]
    users = [name for name, service in services.items() if service["image"] == services[builder]["image"]]
    assert len(users) == 5 and all(builder in needs(name) for name in users)
    assert {services[name]["pull_policy"] for name in users if name != builder} == {"never"}
