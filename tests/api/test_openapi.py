"""Seeded, generated requests find no server error and no breach of the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.service import panoramic_dicom

DESTINATIONS = "^/v1/destinations"
# A source with a scheduled check is connected to at once, so none may have a generated address.
SOURCES = "^/v1/sources"
CONFIG = """
hooks = "hooks"
# A request may fit the schema and still be wrong: a model that does not exist, a body that is not DICOM.
checks.positive_data_acceptance.enabled = false
"""

# DICOM bodies are sent as plain bytes.
HOOKS = """
import schemathesis
schemathesis.serializer.alias(["application/dicom", "multipart/related"], "application/octet-stream")
"""


def generate_requests(clinic, folder, *selection, config=""):
    (folder / "hooks.py").write_text(HOOKS)
    (folder / "schemathesis.toml").write_text(CONFIG + config)
    run = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("--no-color", "run", f"{clinic.url}/openapi.json", *selection),
            *("--header", f"Authorization: Bearer {clinic.key()}", "--request-timeout", "120"),
            *("--phases", "examples,coverage,fuzzing"),
            *("--seed", "1", "--max-examples", "10", "--generation-database", "none", "--no-shrink"),
            *("--suppress-health-check", "all", "--max-redirects", "0"),
        ],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_every_route_but_destinations_and_sources(clinic, tmp_path):
    # With ids of its own making, nearly every request would end at the 404.
    # An edit replaces its analysis and a deletion erases it, so each kind of request has its own.
    read, reanalysed, deleted = (clinic.analyse(panoramic_dicom()) for _ in range(3))
    other_key = clinic.client("read").get("/v1/me").json()
    config = f"""
        [[operations]]
        include-name-regex = '^(GET|POST) /v1/analyses/(?!.*/reanalyses$)'
        parameters = {{ "path.id" = "{read["id"]}" }}

        [[operations]]
        include-name-regex = '^POST /v1/analyses/.*/reanalyses$'
        parameters = {{ "path.id" = "{reanalysed["id"]}" }}

        [[operations]]
        include-name-regex = '^DELETE /v1/analyses/'
        parameters = {{ "path.id" = "{deleted["id"]}" }}

        [[operations]]
        include-name-regex = '^DELETE /v1/cases/'
        parameters = {{ "path.case_id" = "{deleted["case_id"]}" }}

        [[operations]]
        include-name-regex = '^DELETE /v1/keys/'
        parameters = {{ "path.key_id" = "{other_key["id"]}" }}

        # Options are read as people type them: blank, "female", "0,1".
        [[operations]]
        include-name-regex = '^POST /v1/analyses(/.*/reanalyses)?$'
        checks.negative_data_rejection.enabled = false

        [[operations]]
        include-path = "/v1/samples/{{kind}}"
        parameters = {{ "path.kind" = "panoramic" }}
    """
    generate_requests(clinic, tmp_path, "--exclude-path-regex", f"{DESTINATIONS}|{SOURCES}", config=config)

    reruns = [
        item
        for item in clinic.client().get("/v1/analyses?current=all&limit=200").json()["items"]
        if item["rerun_of"]
    ]
    assert reanalysed["id"] in [item["rerun_of"] for item in reruns], "no generated request reached it"
    assert "internal_error" not in [(clinic.ended(item["id"])["error"] or {}).get("code") for item in reruns]


def test_the_destinations(clinic, tmp_path):
    # This clinic never gets an analysis, and no test is asked for: nothing connects to a generated address.
    generate_requests(
        clinic, tmp_path, "--include-path-regex", DESTINATIONS, "--exclude-path-regex", "/tests$"
    )

    assert clinic.client().get("/v1/analyses").json()["items"] == []
