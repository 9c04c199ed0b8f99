"""One supervised process: how it starts, why it ended, and when it may start again."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from longline.common.errors import StartupError
from longline.common.logs import log
from longline.supervisor import report
from longline.supervisor.family import Family

_FIRST_DELAY, _LONGEST_DELAY = 0.1, 5.0
# A process that ran for this long is not in a crash loop.
_STEADY_SECONDS = 10


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        family: Family,
        variables: Mapping[str, str] | None = None,
        listeners: Sequence[int] = (),
        log_file: Path | None = None,
    ) -> None:
        self.name = name
        self._command, self._family, self._listeners, self._log_file = command, family, listeners, log_file
        self._variables = variables or {}
        self._report = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._process: subprocess.Popen[bytes] | None = None
        self._starts = 0
        self._started_at = 0.0
        self._delay = _FIRST_DELAY
        self.due_at: float | None = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def send(self, number: signal.Signals) -> None:
        if self._process:
            self._process.send_signal(number)

    def tend(self, gateway_was_ready: bool) -> None:
        """Start the process if it is due, and plan a restart if it has ended. Raises if it never could start."""
        if self.due_at is not None:
            if time.monotonic() >= self.due_at:
                self._start(gateway_was_ready)
        elif self._process and (status := self._process.poll()) is not None:
            reported = os.pread(self._report.fileno(), 4096, 0).decode(errors="replace")
            reason = reported or self._describe(status)
            if not gateway_was_ready or (reported and self._starts == 1):
                raise StartupError(reason)
            self._plan_restart(reason)

    def _start(self, gateway_was_ready: bool) -> None:
        self._report.seek(0)
        self._report.truncate()
        self._starts += 1
        self._started_at, self.due_at = time.monotonic(), None
        try:
            self._process = subprocess.Popen(
                self._command,
                env={**os.environ, **self._variables, report.DESCRIPTOR: str(self._report.fileno())},
                stdin=subprocess.DEVNULL,
                pass_fds=[self._family.lock, self._report.fileno(), *self._listeners],
                process_group=self._family.group,
            )
        except OSError as error:
            reason = f"cannot start {self.name}: {error.strerror}"
            if not gateway_was_ready:
                raise StartupError(reason) from None
            self._plan_restart(reason)

    def _plan_restart(self, reason: str) -> None:
        if time.monotonic() - self._started_at > _STEADY_SECONDS:
            self._delay = _FIRST_DELAY
        log.warning("restarting", process=self.name, cause=reason, after_seconds=self._delay)
        self.due_at = time.monotonic() + self._delay
        self._delay = min(self._delay * 2, _LONGEST_DELAY)

    def _describe(self, status: int) -> str:
        ending = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        if status > 0 and self._log_file and self._log_file.is_file():
            last_words = self._log_file.read_text(errors="replace").rstrip().rpartition("\n")[2]
            ending += f": {last_words.partition(' # ')[2] or last_words} (see {self._log_file})"
        return f"{self.name} {ending}"
