"""A gateway that a command such as `longline up` runs in a folder, with the secrets that it makes for itself."""

import contextlib
import os
import signal
import subprocess
import tempfile

import psutil

from tests.harness.api import Api
from tests.harness.clients import WsClient
from tests.harness.gateway import CLIENT_PORTS, mint
from tests.harness.processes import LONGLINE, PATIENCE, Process, clean_environment, free_port
from tests.harness.zygote import Forked, can_fork


def run(folder, *arguments, stdin="", program=LONGLINE, **env):
    """Run a `longline` command to its end. Keywords are environment variables."""
    whole = clean_environment() | {name: str(value) for name, value in env.items()}
    command = [str(word) for word in (*program, *arguments)]
    if program != LONGLINE or not can_fork(arguments, env):
        options = {"input": stdin, "capture_output": True, "encoding": "utf-8", "timeout": PATIENCE}
        return subprocess.run(command, cwd=folder, env=whole, **options)
    with contextlib.ExitStack() as cleanup:
        streams = [cleanup.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
        os.pwrite(streams[0].fileno(), stdin.encode(), 0)
        process = Forked(arguments, folder, whole, streams)
        cleanup.callback(process.send_signal, signal.SIGKILL)
        status = process.wait(PATIENCE)
        for stream in streams:
            stream.seek(0)
        return subprocess.CompletedProcess(command, status, *[stream.read().decode() for stream in streams[1:]])


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Up(Process):
    """Keywords are settings, given as flags. A `demo_port` turns the demo on."""

    def __init__(self, folder, program=LONGLINE, env=None, demo_port=None, **settings):
        ports = {name: free_port() for name in (*CLIENT_PORTS, "api_port", "logic_port")}
        self.settings = ports | settings
        self.data_dir = folder / self.settings.get("data_dir", ".longline")
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.settings.items()]
        flags += ["--demo", f"--demo-port={demo_port}"] if demo_port else []
        super().__init__("up", [*program, "up", *flags], folder, env)
        self._welcomes = 0
        self._clients = []

    def launch(self):
        self._welcomes = self.log.count("longline is ready")
        return super().launch()

    def is_ready(self):
        return self.log.count("longline is ready") > self._welcomes

    def secret(self, name):
        return self.settings.get(name) or (self.data_dir / name).read_text().strip()

    @property
    def api(self):
        return Api(self.settings["api_port"], self.secret("api_key"))

    def login(self, user, claims=None, **fields):
        self._clients.append(WsClient(self.settings["ws_port"]))
        self._clients[-1].login(mint(user, key=self.secret("secret"), **claims or {}), **fields)
        return self._clients[-1]

    def children(self, kind):
        """The live processes of a kind: `entry`, `logic` or `redis`."""
        found = []
        for child in psutil.Process(self.pid).children():
            with contextlib.suppress(psutil.Error):
                is_redis = child.name() in ("redis-server", "valkey-server")
                if not is_gone(child) and (is_redis if kind == "redis" else kind in child.cmdline()):
                    found.append(child)
        return found

    def close(self):
        super().close()
        while self._clients:
            self._clients.pop().close()
