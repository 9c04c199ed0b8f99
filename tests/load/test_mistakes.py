"""Each gets one line that says what to do."""

import sys

import pytest

from tests.harness import LONGLINE, free_port, run
from tests.load.helpers import expect_no_traces

WRONG = "wrong-" * 8


def expect_line(done, status, advice):
    assert (done.returncode, done.stdout) == (status, "")
    [line] = done.stderr.splitlines()
    assert advice in line


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        (["stampede"], 2, "choose from idle, push"),
        (["push", "--rate", "nan"], 2, "--rate"),
        (["push", "--api-key", WRONG], 1, "set LONGLINE_API_KEY"),
        (["push", "--secret", WRONG], 1, "set LONGLINE_SECRET"),
        (["push", "--url", "http://127.0.0.1:{closed}"], 1, "start `longline up`"),
        (["push", "--ws-url", "ws://127.0.0.1:{closed}/ws"], 1, "give --ws-url"),
        (["push", "--url", "http://127.0.0.1:{api_port}"], 1, "give --ws-url"),
        (["push", "--report", "no/such/folder.html"], 1, "choose another file"),
    ],
    ids=str,
)
def test_a_mistake_in_the_command(arguments, status, advice, up, load):
    expect_line(load(*(word.format(closed=free_port(), **up.settings) for word in arguments)), status, advice)
    expect_no_traces(up)


def test_too_few_file_descriptors(up):
    limited = ["sh", "-c", 'ulimit -n 200 && exec "$@"', "sh", *LONGLINE]
    expect_line(run(up.folder, "load", "idle", "--users", 500, program=limited), 1, "ulimit -n 564")


def test_a_missing_extra(tmp_path):
    without = [sys.executable, "-c", "import sys; sys.modules['locust'] = None; import longline.cli as c; c.main()"]
    expect_line(run(tmp_path, "load", "idle", program=without), 1, "pip install 'longline[load]'")
