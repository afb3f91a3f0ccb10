"""The product works when installed away from the checkout."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
import requests

from scripts.processes import ROOT, free_port, running
from tests.harness.service import HOOK, hook_request, typical
from tests.support import TODAY, assessed, need


def python(*arguments):
    subprocess.run([sys.executable, "-m", *map(str, arguments)], check=True)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Empty at first. Both origins use it, so that the dependencies are installed once."""
    need(os.environ.get("FULL_TEST_RUN"), "FULL_TEST_RUN=1, as it downloads packages")
    python("venv", "--without-pip", folder := tmp_path_factory.mktemp("environment"))
    return folder


@pytest.fixture(params=["wheel", "git"])
def installed(request, environment, tmp_path, monkeypatch):
    """The command of an installed copy."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    target = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        python("build", "--outdir", tmp_path, ROOT)
        [target] = tmp_path.glob("*.whl")
    pip = ("pip", "--python", environment, "--quiet")
    python(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", target)
    yield environment / "bin/heartcards"
    python(*pip, "uninstall", "--yes", "heartcards")


def test_an_installed_copy_runs_the_demo_and_assess(installed, tmp_path):
    (tmp_path / "record.json").write_text(json.dumps(typical().bundle()))
    command = [installed, "assess", "record.json", "--json", "--as-of", str(TODAY)]
    printed = subprocess.check_output(command, cwd=tmp_path)
    assert json.loads(printed)["risk"]["percent"] == assessed(typical()).risk.percent
    port = free_port()
    with running([installed, "demo", "--port", port], port, cwd=tmp_path):
        base = f"http://127.0.0.1:{port}"
        assert requests.get(f"{base}/demo/ehr.js").ok
        assert (
            len(
                requests.post(
                    base + HOOK, json=hook_request("arjun", fhirServer=f"{base}/fhir")
                ).json()["cards"]
            )
            == 3
        )


def test_the_dockerfiles_steps_give_a_service_that_passes_its_health_check(tmp_path, monkeypatch):
    """A replay with no container engine: the same files, commands and variables, in a folder."""
    need(os.environ.get("FULL_TEST_RUN"), "FULL_TEST_RUN=1, as it downloads packages")
    monkeypatch.setenv("PIP_COMPILE", "0")  # most of the modules are never imported
    port = free_port()
    text = (ROOT / "Dockerfile").read_text().replace("\\\n", "").replace("0.0.0.0", "127.0.0.1")
    for inside in ("/opt/heartcards", "/state"):
        text = text.replace(inside, f"{tmp_path}{inside}")
    steps = [line.partition(" ")[::2] for line in text.replace("8000", str(port)).splitlines()]
    source = tmp_path / "source"
    source.mkdir()
    for kind, words in steps:
        if kind == "COPY" and "--from" not in words:
            *names, target = words.split()
            subprocess.run(
                ["cp", "-r", *(ROOT / name for name in names), target], cwd=source, check=True
            )
        elif kind == "RUN" and "useradd" not in words:
            subprocess.run(
                words.replace("python", sys.executable, 1), shell=True, cwd=source, check=True
            )
    shutil.rmtree(source)
    last = dict(steps)
    environment = dict(each.split("=") for each in shlex.split(last["ENV"]))
    command = [
        *json.loads(last["ENTRYPOINT"]),
        *json.loads(last["CMD"]),
        "--sandbox",
        "--port",
        port,
    ]
    check = json.loads(last["HEALTHCHECK"].partition("CMD")[2])
    with running(command, port, env=environment, cwd=tmp_path):
        assert subprocess.run(check, env=environment, check=False).returncode == 0
    assert subprocess.run(check, env=environment, capture_output=True, check=False).returncode == 1
