import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.browser.client.runtimes import Node, Tab
from tests.harness.proxy import Proxy

SOURCE = Path(__file__).parents[3] / "clients" / "js"


def npm(*arguments, cwd):
    result = subprocess.run(["npm", *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """An application's folder, with the client installed from `npm pack`."""
    folder = tmp_path_factory.mktemp("project")
    npm("pack", "--pack-destination", folder, cwd=SOURCE)
    tools = json.loads((SOURCE / "package.json").read_text())["devDependencies"]
    (folder / "package.json").write_text(json.dumps({"type": "module", "devDependencies": tools}))
    npm("install", "--prefer-offline", "--include=dev", "--no-audit", "--no-fund", *folder.glob("*.tgz"), cwd=folder)
    shutil.copy(Path(__file__).with_name("evaluate.mjs"), folder)
    return folder


@pytest.fixture
def node(project):
    with contextlib.closing(Node(project)) as runtime:
        yield runtime
        assert runtime.process.poll() in (None, 0), "Node crashed"


@pytest.fixture
def tab(page, gateway):
    return Tab(page, gateway)


@pytest.fixture(params=["node", "tab"])
def js(request, gateway):
    return request.getfixturevalue(request.param)


@pytest.fixture
def network(gateway):
    """What lies between the client and an Entry. The client connects to its `url`."""
    with Proxy(gateway.entries[0].ws_port) as proxy:
        proxy.url = f"ws://{proxy.address}/ws"
        yield proxy
