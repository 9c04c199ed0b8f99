import sys
from pathlib import Path

import pytest

from tests.harness.hosts import AS_ROOT


@pytest.mark.namespaces
def test_hosts_that_silently_drop_each_others_packets_lose_nothing_and_recover(spawn, tmp_path):
    body = Path(__file__).with_name("partition.py")
    process = spawn(
        *AS_ROOT, sys.executable, "-m", "pytest", "-pno:cacheprovider", f"--basetemp={tmp_path}/hosts", body
    )
    assert process.popen.wait() == 0, process.log
