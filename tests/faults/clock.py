"""A wall clock for chosen processes, through libfaketime. Their monotonic clock, and the machine's, are left alone."""

from pathlib import Path


def _library():
    found = [
        path for pattern in ("lib*", "lib/*") for path in Path("/usr").glob(f"{pattern}/faketime/libfaketimeMT.so.1")
    ]
    assert found, "these tests need libfaketime: scripts/install-system-package faketime"
    return found[0]


class WallClock:
    def __init__(self, folder):
        self._file = folder / "clock"
        self._processes = []
        self.set(0)

    def govern(self, process):
        """Counts from the process's next start."""
        self._processes.append(process)
        process.env |= {
            # jemalloc reads the clock while libfaketime starts up and allocates. With libc named here, its own
            # allocator comes before Redis's.
            "LD_PRELOAD": f"{_library()} libc.so.6",
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def set(self, offset_seconds):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset_seconds:+d}\n")
        draft.replace(self._file)

    def close(self):
        """A process that is killed leaves these behind, and they would stop the next one with its pid."""
        for process in self._processes:
            process.close()
            for name in ("faketime_shm", "sem.faketime_sem") if process.popen else ():
                Path(f"/dev/shm/{name}_{process.pid}").unlink(missing_ok=True)
