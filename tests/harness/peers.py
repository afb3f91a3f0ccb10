"""Third-party servers on loopback. Each skips its test where it is not installed."""

import gzip
import json
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import requests

from scripts.processes import PEERS, free_port, running
from tests.support import need, peer_script


@contextmanager
def sekmet_server(folder, **more):
    """Yields its FHIR base. Left to itself it would listen everywhere and run a simulator."""
    program = PEERS / "sekmet/bin/sekmet"
    need(program.exists(), "sekmet-fhir (make peers)")
    port = free_port()
    base = f"http://127.0.0.1:{port}/fhir"
    settings = {"base_url": base, "host": "127.0.0.1", "port": port, "log_inbound": False}
    settings |= {"simulator": {"enabled": False}, "validation": {"inbound": "off"}}
    (folder / "settings.yaml").write_text(json.dumps(settings | more))
    with running(
        [program, "serve"], port, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ):
        yield base


def upload(base, chart, **options):
    for resource in chart.resources:
        url = f"{base}/{resource['resourceType']}/{resource['id']}"
        requests.put(url, json=resource, **options).raise_for_status()


def upload_synthea(base, path):
    """The new id of the bundle's first resource. The bills are left out: they are slow to store."""
    bundle = json.loads(gzip.decompress(path.read_bytes()))
    bills = ("Claim", "ExplanationOfBenefit", "Provenance")  # the last refers to the others
    entries = [each for each in bundle["entry"] if each["resource"]["resourceType"] not in bills]
    response = requests.post(base, json=bundle | {"entry": entries})
    assert response.ok, response.text
    location = response.json()["entry"][0]["response"]["location"]
    return location.partition("/_history")[0].rpartition("/")[2]


def stored(base, kind):
    entries = requests.get(f"{base}/{kind}?_count=100").json().get("entry", [])
    return [each["resource"] for each in entries if each["resource"]["resourceType"] == kind]


@contextmanager
def oauth_server(folder, **options):
    """oauth2-mock-server, for the patient p1. `grants()` lists what it was asked and gave."""
    port, log = free_port(), folder / "grants.ndjson"
    origin = f"http://127.0.0.1:{port}"
    command = peer_script("oauth_server.mjs", port, "p1", json.dumps(options))
    with log.open("w") as output, running(command, port, stdout=output):
        yield SimpleNamespace(
            origin=origin,
            smart={
                "client_id": "app",
                "authorize_url": f"{origin}/authorize",
                "token_url": f"{origin}/token",
            },
            grants=lambda: [json.loads(line) for line in log.read_text().splitlines()],
        )
