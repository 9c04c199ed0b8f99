"""Network namespaces as hosts, with cables between them and a firewall on each.

Making them takes the rights of root, which `AS_ROOT` gives to a command inside a user namespace of its own.
"""

import contextlib
import ctypes
import functools
import itertools
import os
import subprocess

AS_ROOT = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
# Debian keeps `nft` out of an ordinary user's PATH.
PATH = os.pathsep.join((os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"))

_CLONE_NEWNET = 0x40000000
_OWN = "/proc/thread-self/ns/net"


@functools.cache
def can_make_hosts():
    trial = [*AS_ROOT, "sh", "-c", "ip link add one type veth peer name two && nft add table inet trial"]
    try:
        return subprocess.run(trial, env={"PATH": PATH}, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def with_hosts_file(path, command):
    """The command, for which alone this file stands in for /etc/hosts."""
    unshare = ["unshare", "--mount", *AS_ROOT[2:]]
    return [*unshare, "sh", "-c", 'mount --bind "$0" /etc/hosts && exec "$@"', path, *command]


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


@contextlib.contextmanager
def _returning():
    with open(_OWN) as home:
        try:
            yield
        finally:
            _call("setns", home.fileno(), _CLONE_NEWNET)


class Host:
    """It lasts as long as this process, and reaches only the hosts that it is wired to."""

    _numbers = itertools.count(1)

    def __init__(self):
        number = next(self._numbers)
        self.name, self.address = f"host{number}", f"10.0.0.{number}"
        with _returning():
            _call("unshare", _CLONE_NEWNET)
            self._namespace = os.open(_OWN, os.O_RDONLY)
        self._run("ip link set lo up")

    @contextlib.contextmanager
    def entered(self):
        """Sockets and processes that this thread makes meanwhile are the host's for life."""
        with _returning():
            _call("setns", self._namespace, _CLONE_NEWNET)
            yield

    def wire_to(self, other):
        there = f"/proc/{os.getpid()}/fd/{other._namespace}"
        self._run(f"ip link add {other.name} type veth peer name {self.name} netns {there}")
        for near, far in ((self, other), (other, self)):
            near._run(f"ip address add {near.address} peer {far.address} dev {far.name}")
            near._run(f"ip link set {far.name} up")

    @contextlib.contextmanager
    def parted_from(self, other):
        """Packets are dropped where they arrive, so that not even the sender's kernel knows."""
        for near, far in ((self, other), (other, self)):
            near._run("nft add table inet partition")
            near._run("nft add chain inet partition arriving { type filter hook input priority 0 ; }")
            near._run(f"nft add rule inet partition arriving ip saddr {far.address} drop")
        yield
        for host in (self, other):
            host._run("nft delete table inet partition")

    def _run(self, command):
        with self.entered():
            subprocess.run(command.split(), env={"PATH": PATH}, check=True)
