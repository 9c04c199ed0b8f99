"""make fuzz ARGS="mqtt -max_total_time=600". What follows the target goes to libFuzzer."""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

from tests.fuzz import TARGETS

if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
    sys.exit(f"name one of {', '.join(TARGETS)}")
with atheris.instrument_imports(include=["longline"]):
    target = importlib.import_module(f"tests.fuzz.{sys.argv[1]}")
folder = Path(tempfile.mkdtemp(prefix="longline-fuzz-"))
for number, seed in enumerate(target.SEEDS):
    (folder / str(number)).write_bytes(seed)
usual = ["-max_total_time=120", "-max_len=1024", "-timeout=10", f"-artifact_prefix={folder}/"]
atheris.Setup([sys.argv[0], str(folder), *usual, *sys.argv[2:]], target.check)
atheris.Fuzz()
