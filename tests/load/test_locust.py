"""Plain `locust -f`."""

import contextlib
import signal
import sys
from urllib.parse import urlencode

import psutil
import pytest

from tests.harness import Api, free_port, wait_until
from tests.load.helpers import counts_in, expect_no_traces, problems_in
from tests.load.meddler import Meddler
from tests.security.tools import issue

OWN_USERS = """
import time
from locust import task
from longline.loadtest import ApiUser, TcpUser, WebSocketUser

class Talker(TcpUser):
    def prepare(self):
        self.room = self.channel("room")
        self.subscribe(self.room)

    @task
    def talk(self):
        self.publish(self.room)

class Hog(WebSocketUser):
    @task
    def hog(self):
        until = time.process_time() + 0.3
        while time.process_time() < until:
            pass

class Announcer(ApiUser):
    @task
    def announce(self):
        self.post(self.channel("room"))
"""


@pytest.fixture
def locust(spawn, up):
    def launch(*arguments):
        return spawn(sys.executable, "-m", "locust", "--only-summary", *arguments, LONGLINE_DATA_DIR=up.data_dir)

    return launch


@pytest.fixture
def locustfile(load):
    return load("--locustfile").stdout.strip()


def listening(process):
    return {each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"}


def test_a_master_has_the_counts_of_all_its_workers(locust, locustfile, up):
    port = free_port()
    with contextlib.closing(Meddler(up.settings["tcp_port"], "lose")) as meddler:
        # Only the master is told where to connect. The loss shows long after locust's own master would have left.
        ours = ["--rate", 5, "--transport", "tcp", "--tcp-url", meddler.url, "--patience", 4]
        its_own = ["--headless", "-u", 4, "-r", 4, "-t", 3, "--expect-workers", 2, "--master-bind-port", port]
        master = locust("-f", locustfile, "--master", *its_own, *ours, "Push")
        assert master.wait_for(lambda: listening(master)) == {"127.0.0.1"}
        workers = [locust("-f", locustfile, "--worker", "--master-port", port) for _ in range(2)]
        master.wait_for_log("Sending spawn jobs")
        assert master.wait() == 1
    counts = counts_in(master.log)
    assert problems_in(master.log) == {"lost": 1}
    assert counts["arrived"] == counts["sent"] - 1
    assert "Push: 4 users" in master.log
    for worker in workers:
        worker.wait()
    expect_no_traces(up)


def test_the_web_page_runs_users_of_ones_own_twice(locust, up, tmp_path):
    (tmp_path / "own.py").write_text(OWN_USERS)
    page = Api(free_port())
    process = locust("-f", "own.py", "--web-port", page.port, "Talker", "Announcer")
    assert process.wait_for(lambda: listening(process)) == {"127.0.0.1"}
    assert "max_p99_ms" in page.request("GET", "/").text

    def deliveries():
        return next((row for row in page.get("/stats/requests")["stats"] if row["name"] == "delivery"), {})

    # The page cannot point the API key at another address.
    form = urlencode({"user_count": 4, "spawn_rate": 4, "rate": 10, "url": f"http://127.0.0.1:{free_port()}"})
    for runs in (1, 2):
        page.request("POST", "/swarm", form.encode(), {"Content-Type": "application/x-www-form-urlencoded"})
        wait_until(lambda: page.get("/stats/requests")["user_count"] and deliveries().get("num_requests", 0) > 20)
        page.post("/stop")
        process.wait_for_log("Passed", runs)
        assert counts_in(process.log)["arrived"] > 0
        # The page's figures are cached for a moment.
        wait_until(lambda: not page.get("/stats/requests")["user_count"])
    assert process.stop(signal.SIGTERM) == 0
    expect_no_traces(up)


def test_a_busy_generator_is_warned_of_and_sending_nothing_fails(locust, tmp_path):
    (tmp_path / "own.py").write_text(OWN_USERS)
    process = locust("-f", "own.py", "--headless", "-u", 1, "-t", 3, "--rate", 100, "Hog")
    assert process.wait() == 1
    assert "The generator was the bottleneck" in process.log
    assert "FAILED: nothing was sent" in process.log


def test_every_kind_of_user_works_over_tls(make_up, spawn, locustfile, tmp_path):
    make_up(**issue(tmp_path)).start()
    (tmp_path / "own.py").write_text(OWN_USERS)
    brief = ["--headless", "-u", "3", "-r", "3", "-t", "3", "--rate", "5"]
    process = spawn(sys.executable, "-m", "locust", "-f", f"{locustfile},own.py", *brief, "Push", "Mqtt", "Talker")
    assert process.wait() == 0
    assert problems_in(process.log) == {}
