"""Every command and request in the README and the guides works as it is written."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import httpx
import pytest

from mandiscan_cli.main import main
from tests.support.manual import PAGES, blocks, name_of
from tests.support.outside import REPOSITORY, program

DOCUMENTED_ADDRESS = re.compile(r"(?:http://)?(?:127\.0\.0\.1|localhost):8000")
KEY_PLACEHOLDER = re.compile(r"""^(export )?(MANDISCAN_API_)?KEY=["']?(<.*>|\.\.\.).*$""", re.MULTILINE)
PRELUDE = """set -euxo pipefail
curl() { command curl --fail-with-body --no-progress-meter --noproxy '*' "$@"; }
uv() { [ "$1" = run ] && shift && "$@"; }
"""

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)


def script(page, url):
    steps = [
        block.code if block.language == "sh" else f"python -c {shlex.quote(block.code)}"
        for block in blocks(page)
        if block.runs
    ]
    return KEY_PLACEHOLDER.sub("", DOCUMENTED_ADDRESS.sub(url, "\n".join(steps)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.runs for block in blocks(page))], ids=name_of
)
def test_the_blocks_run_in_order_against_a_real_service(page, service, clinic, tmp_path):
    for name in ("curl", "jq"):
        program(name)
    commands = script(page, clinic.url)
    assert set(re.findall(r"\bhttps?://[^/\s\"'$]+", commands)) <= {clinic.url}, "a block names another host"
    assert "/destinations/" not in commands, "a destination needs a test that runs a server of its own for it"
    assert not re.search("/sources/|sources set|set_source", commands), "and so does a source"
    key = clinic.key()
    environment = service.env | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "MANDISCAN_URL": clinic.url,
        "MANDISCAN_API_KEY": key,
        "KEY": key,
    }
    run = subprocess.run(
        [program("bash"), "-c", PRELUDE + commands],
        cwd=tmp_path,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
    )
    assert run.returncode == 0, f"{run.stdout[-1500:]}\n{run.stderr[-3000:]}"


@every_page
def test_a_block_that_is_not_run_says_why(page):
    for block in blocks(page):
        assert block.language not in ("", "bash", "shell", "console"), f"use sh or text for: {block.code}"
        if block.mark.startswith("tested by "):
            assert (REPOSITORY / block.mark.split()[2].split("::")[0]).is_file(), block.mark
        elif block.language in ("sh", "python"):
            assert re.fullmatch(r"|needs Docker|not run: .+", block.mark)


@every_page
def test_every_command_and_option_that_is_named_exists(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    code = [block.code.replace("\\\n", " ") for block in blocks(page) if block.language == "sh"]
    code += re.findall(r"`((?:uv run )?mandiscan [^`\n]+)`", text)
    for words in re.findall(r"(?<![\w./-])mandiscan ([a-z][^\n#|;&)]*)", "\n".join(code)):
        command, words = main, words.split()
        while isinstance(command, click.Group) and words and words[0].isalpha():
            name = words.pop(0)
            command = command.get_command(click.Context(command), name)
            assert command, f"there is no command {name}"
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert set(re.findall(r"(?<![\w-])--[a-z-]+", " ".join(words))) <= known | {"--help"}


@pytest.fixture(scope="module")
def routes(service):
    paths = httpx.get(f"{service.url}/openapi.json").json()["paths"]
    return [
        re.sub(r"\{\w+\}", "[^/]+", f"{method.upper()} {path}") for path in paths for method in paths[path]
    ]


@every_page
def test_every_route_that_is_named_exists(page, routes):
    text = page.read_text(encoding="utf-8")
    for request in re.findall(r"`((?:GET|POST|PUT|PATCH|DELETE) /(?:v1|dicomweb)/[^`?\[ ]+)", text):
        assert any(re.fullmatch(route, request) for route in routes), request
