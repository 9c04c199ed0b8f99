"""A `longline up` of its own for each measurement: one Entry, one Logic and the private Redis."""

import contextlib
import os
import resource
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jwt
import psutil

from longline import Backend

# A `heartbeat_seconds` that outlasts any measurement.
NO_HEARTBEATS = 3600

_GRANTS = {"subscribe": ["#"], "publish": ["#"], "dm": ["*"]}
_START_SECONDS = 30
_TIERS = ("entry", "logic", "redis")


@dataclass(frozen=True)
class Rig:
    port: int
    secret: str
    backend: Backend
    processes: dict[str, psutil.Process]

    def token(self, user: str) -> str:
        return jwt.encode({"sub": user, "exp": time.time() + 86_400} | _GRANTS, self.secret)

    def cpu_seconds(self) -> dict[str, float]:
        """Each tier's so far, with that of the children that it has waited for."""
        return {tier: sum(process.cpu_times()[:4]) for tier, process in self.processes.items()}

    def memory(self) -> dict[str, float]:
        """Each tier's resident MiB."""
        return {tier: process.memory_info().rss / 2**20 for tier, process in self.processes.items()}


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _tiers(supervisor: int) -> dict[str, psutil.Process]:
    family = psutil.Process(supervisor).children(recursive=True)
    by_tier = {word: process for process in family for word in process.cmdline() if word in _TIERS}
    by_tier["redis"] = next(process for process in family if process.name().endswith("-server"))
    return {tier: by_tier[tier] for tier in _TIERS}


@contextlib.contextmanager
def running(**settings: object) -> Iterator[Rig]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    tcp, api, logic = _free_ports(3)
    secret, key = secrets.token_hex(32), secrets.token_hex(32)
    settings |= {"ws_port": "off", "tcp_port": tcp, "api_port": api, "logic_port": logic}
    settings |= {"secret": secret, "api_key": key}
    # None of the caller's own settings: a redis_url among them would send the load to a real store.
    env = {name: value for name, value in os.environ.items() if not name.startswith("LONGLINE_")}
    env |= {f"LONGLINE_{name.upper()}": str(value) for name, value in settings.items()}
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        up = subprocess.Popen([sys.executable, "-m", "longline", "up"], cwd=folder, env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + _START_SECONDS
            while "longline is ready" not in (said := Path(log.name).read_text()):
                if up.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"the gateway did not start:\n{said}")
                time.sleep(0.1)
            with Backend(f"http://127.0.0.1:{api}", api_key=key) as backend:
                yield Rig(tcp, secret, backend, _tiers(up.pid))
        finally:
            up.send_signal(signal.SIGINT)
            up.wait()
