"""Runs each page's commands and Python in order, in a folder of the files that they name.

A block under an `<!-- output -->` comment must be part of what the example before it printed.
"""

import gzip
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from datetime import date
from pathlib import Path

import msgspec
import pytest

from cds_service.demo.patients import stories
from scripts.processes import HEARTCARDS, ROOT, free_port, running
from tests.fhir_mapping.dialects import as_xml
from tests.harness.credentials import bearer, trusting
from tests.harness.excerpts import check_excerpt
from tests.harness.export_server import ExportServer
from tests.harness.service import HOOK, serving, typical
from tests.support import shared
from tests.test_docs import PAGES, examples

NHANES = "nhanes_2003_2012.csv"
SERVICE = "http://127.0.0.1:8000"
BLOCK = re.compile(r"(?:```(?=sh\n|python\n)|<!-- output -->\n```)(\w+)\n(.*?)```", re.DOTALL)
BLOCKS = {
    str(path.relative_to(ROOT)): blocks
    for path, text in PAGES.items()
    if (blocks := BLOCK.findall(text))
}


def export():
    lines = defaultdict(str)
    for story in stories(date.today()):
        for each in story.chart.resources:
            lines[each["resourceType"]] += json.dumps(each) + "\n"
    return lines


def write_inputs(folder):
    files = {
        "record.json": json.dumps(typical().bundle()).encode(),
        "record.xml": as_xml(typical().bundle()),
        "search.csv": (ROOT / "docs/mappings/search.csv").read_bytes(),
        "ours.csv": examples("csv")[0].encode(),
        "list.csv": b"patient,registered,deregistered,practice\narjun,2001-01-01,,A\n",
        "SCORES.csv": b"geo_code,TDS\nE00000001,-1.5\n",
        "POSTCODES.csv": b"pcds,oa11\nZZ1 1ZZ,E00000001\n",
    }
    for kind, lines in export().items():
        files[f"export/{kind}.ndjson.gz"] = gzip.compress(lines.encode())
    (folder / "export").mkdir()
    shutil.copytree(ROOT / "docs/examples", folder / "docs/examples")
    for name, data in files.items():
        (folder / name).write_bytes(data)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Our own servers, for the addresses, ids and credentials that the examples make up."""
    port, bulk = free_port(), ExportServer()
    with running([HEARTCARDS, "demo", "--port", port], port), serving(bulk):
        files = export()
        bulk.first |= {kind: [lines] * len(BLOCKS) for kind, lines in files.items()}
        bulk.manifest["output"] = [each | {"count": 1} for each in bulk.items(files)]
        site, server = tmp_path_factory.mktemp("site"), f"http://127.0.0.1:{port}/fhir"
        config = site / "heartcards.toml"
        config.write_bytes(msgspec.toml.encode(trusting(site, fhir_servers=[server])))
        yield {
            "https://fhir.example/r4": f"{bulk.origin}/fhir",
            SERVICE: f"http://127.0.0.1:{port}",
            "--fhir-server URL": f"--fhir-server {server}",
            "--config heartcards.toml": f"--config {shlex.quote(str(config))}",
            "CDS_JWT=...": f"CDS_JWT={shlex.quote(bearer(HOOK)['Authorization'])}",
            "--patient ID": "--patient arjun",
            "FHIR_TOKEN=... ": "",
            "curl ": "curl --fail --noproxy 127.0.0.1 ",
        }


@pytest.fixture
def own_service():
    """Holds the service that a page started last, which its later examples call."""
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize("page", BLOCKS)
def test_the_examples_run(page, stand_ins, own_service, tmp_path):
    write_inputs(tmp_path)
    path = f"{Path(HEARTCARDS).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "XDG_STATE_HOME": str(tmp_path), "COLUMNS": "100"}
    options = {"cwd": tmp_path, "env": os.environ | variables}

    def run(*command):
        done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert done.returncode == 0, (command, done.stderr)
        return done.stdout

    printed = ""
    for language, block in BLOCKS[page]:
        if language == "python":
            printed = run(sys.executable, "-c", block)
            continue
        if language != "sh":
            check_excerpt(language, block, printed)
            continue
        for line in block.splitlines():
            if NHANES in line:
                line = line.replace(NHANES, shlex.quote(str(shared(f"records/nhanes/{NHANES}"))))
            line = line.replace("docs/mappings", shlex.quote(str(ROOT / "docs/mappings")))
            for made_up, ours in stand_ins.items():
                line = line.replace(made_up, ours)
            assert "://" not in line.replace("http://127.0.0.1", ""), "it needs a stand-in"
            if line.startswith("make "):
                run("sh", "-c", line.replace("make", f"make --dry-run -C '{ROOT}'", 1))
            elif line.startswith("heartcards serve"):
                port = free_port()
                own_service.close()
                command = [*shlex.split(line, True), "--port", port]
                own_service.enter_context(running(command, port, **options))
                stand_ins = stand_ins | {SERVICE: f"http://127.0.0.1:{port}"}
            else:
                printed = run("sh", "-c", line)
