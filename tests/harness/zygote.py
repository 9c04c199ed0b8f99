"""Nodes forked from a process that has done their imports, which would otherwise be half of the tests' work.

This file is also that process: `python zygote.py TIER`, with its end of a socket pair as standard input.
"""

import contextlib
import functools
import gc
import importlib
import json
import os
import posix
import select
import signal
import socket
import subprocess
import sys
import threading

_asking = threading.Lock()


@functools.cache
def _zygote(tier):
    """It ends when this process does, by the end of its input."""
    ours, theirs = socket.socketpair()
    with theirs:
        return ours, subprocess.Popen([sys.executable, "-P", __file__, tier], stdin=theirs)


class Forked:
    """What the harness uses of a `Popen`, for `longline TIER`."""

    def __init__(self, tier, folder, env, log):
        self._news, theirs = socket.socketpair()
        with theirs, _asking:
            socket.send_fds(_zygote(tier)[0], [b"!"], [theirs.fileno(), log.fileno()])
        self._news.sendall(json.dumps([str(folder), env]).encode() + b"\n")
        self.pid, self.returncode, self._reaping = self._number(), None, threading.Lock()

    def _number(self):
        return int(self._news.recv(12, socket.MSG_WAITALL))

    def poll(self, seconds=0):
        with self._reaping:
            if self.returncode is None:
                ending = select.poll()
                ending.register(self._news, select.POLLIN)
                if ending.poll(seconds * 1000):
                    with self._news:
                        self.returncode = self._number()
        return self.returncode

    def wait(self, seconds):
        if self.poll(seconds) is None:
            raise subprocess.TimeoutExpired(f"pid {self.pid}", seconds)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


def _fork_on_request(requests):
    """Returns only in a node. Each has a parent of its own, which tells the test its pid and then how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        asked, descriptors, _, _ = socket.recv_fds(requests, 1, 2)
        if not asked:
            sys.exit()
        if not posix.fork():
            break
        for descriptor in descriptors:
            posix.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    news, log = descriptors
    with open(news, "rb", closefd=False) as stream:
        folder, env = json.loads(stream.readline())
    if pid := posix.fork():
        with contextlib.suppress(OSError):
            posix.write(news, b"%12d" % pid)
            posix.write(news, b"%12d" % os.waitstatus_to_exitcode(posix.waitpid(pid, 0)[1]))
        os._exit(0)
    nothing = os.open(os.devnull, os.O_RDONLY)
    for source, target in (nothing, 0), (log, 1), (log, 2):
        os.dup2(source, target)
    requests.detach()
    for descriptor in nothing, log, news:
        posix.close(descriptor)
    os.chdir(folder)
    sys.path.insert(0, folder)
    os.environ.clear()
    os.environ.update(env)


def _main(tier):
    # Made before the patch, so that waiting on it needs no event loop.
    requests = socket.socket(fileno=0)
    import gevent.monkey

    if tier == "logic":
        gevent.monkey.patch_all(thread=False)
    importlib.import_module(f"longline.{tier}.server")
    from longline.cli.app import run

    gc.freeze()
    _fork_on_request(requests)
    gevent.reinit()
    sys.argv[1:] = [tier]
    sys.exit(run())


if __name__ == "__main__":
    _main(sys.argv[1])
