"""Builds and drives the generator in C, which `generator.h` introduces."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# The generator writes its stamp over the first 30 bytes.
BODY = "@@".ljust(128, "x")

CpuSeconds = Callable[[], Mapping[str, float]]


@dataclass(frozen=True)
class Client:
    """Sends `greeting` once, and `request`, which holds `BODY`, at each of its turns. `audience` clients get that."""

    greeting: bytes
    answers_to_greeting: int = 1
    request: bytes = b""
    audience: int = 0

    def __bytes__(self) -> bytes:
        numbers = self.answers_to_greeting, self.audience, len(self.greeting), len(self.request)
        return b"%d %d %d %d\n" % numbers + self.greeting + self.request


@dataclass(frozen=True)
class Run:
    """`misplaced` arrivals were repeated, overtaken or a stranger's. `cpu_seconds` are the server's, by process."""

    seconds: float
    sent: int
    delivered: int
    lost: int
    misplaced: int
    p50_ms: float
    p99_ms: float
    cpu_seconds: Mapping[str, float]

    @property
    def rate(self) -> float:
        return self.sent / self.seconds

    @property
    def cpu_us(self) -> float:
        """For each message sent."""
        return 1e6 * sum(self.cpu_seconds.values()) / self.sent


class Generator:
    def __init__(self, process: subprocess.Popen[bytes], cpu_seconds: CpuSeconds) -> None:
        self._process, self._cpu_seconds = process, cpu_seconds

    def run(self, seconds: float, window: int) -> Run:
        """Keep `window` messages in flight for so long, and wait for the last of them."""
        before = self._cpu_seconds()
        counts = json.loads(self.ask(b"%f %d\n" % (seconds, window)))
        return Run(**counts, cpu_seconds={name: spent - before[name] for name, spent in self._cpu_seconds().items()})

    def ask(self, question: bytes) -> bytes:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(question)
        self._process.stdin.flush()
        if not (answer := self._process.stdout.readline()):
            raise SystemExit("the generator gave up")
        return answer


@contextlib.contextmanager
def connected(framing: str, port: int, clients: Sequence[Client], cpu_seconds: CpuSeconds) -> Iterator[Generator]:
    """The clients send no heartbeats, so the server must not ask for any."""
    with tempfile.TemporaryDirectory() as folder:
        program, sources = Path(folder, "generator"), Path(__file__).parent.glob("*.c")
        subprocess.run(["cc", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", "-o", program, *sources], check=True)
        with subprocess.Popen([program, framing, str(port)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            generator = Generator(process, cpu_seconds)
            generator.ask(b"%d\n" % len(clients) + b"".join(map(bytes, clients)))
            yield generator
