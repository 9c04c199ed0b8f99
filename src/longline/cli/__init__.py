"""The `longline` command. Each command imports what it needs when it runs, so that an Entry stays small."""

import gc
import sys


def main() -> None:
    # Importing makes little garbage, and looking for it would be a fifth of the time to start.
    gc.set_threshold(50_000)
    if sys.argv[1:2] == ["logic"]:
        # Logic's libraries block, and must be imported after the patch. Merely reading the settings imports ssl.
        from gevent import monkey

        monkey.patch_all(thread=False)
    elif sys.argv[1:2] == ["load"]:
        # locust patches when it is imported, which would be too late in the same way.
        from gevent import monkey

        monkey.patch_all()

    from longline.cli.app import run

    sys.exit(run())
