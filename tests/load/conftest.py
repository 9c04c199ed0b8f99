import contextlib

import pytest

from tests.harness import Up, run

pytest.register_assert_rewrite("tests.load.helpers")


@pytest.fixture(scope="package")
def up(tmp_path_factory):
    with contextlib.closing(Up(tmp_path_factory.mktemp("up"))) as up:
        yield up.start()


@pytest.fixture
def load(up):
    """Runs `longline load` beside the gateway."""
    return lambda *arguments, **env: run(up.folder, "load", *arguments, **env)
