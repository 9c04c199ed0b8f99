"""`longline load`: one scenario in this process, with locust as a library."""

import logging
import signal
import sys

import gevent
from gevent.event import Event
from locust.env import Environment

from longline.common.config import Config
from longline.loadtest import checks, scenarios, summary
from longline.loadtest.conductor import conduct
from longline.loadtest.options import Options


def run(config: Config, options: Options, scenario: str, users: int, ramp: float, seconds: float) -> int:
    """Returns the exit status. `seconds` count from when the last user is started."""
    logging.getLogger("locust").setLevel(logging.ERROR)
    environment = Environment(user_classes=[getattr(scenarios, scenario.title())])
    checks.check_files(environment.user_classes, users)
    checks.check_gateway(environment, config, options)
    runner = environment.create_local_runner()
    leader = conduct(environment, config, lambda: options)
    assert leader
    leader.on_sample = lambda results: print(summary.progress(results), file=sys.stderr, flush=True)

    over = Event()
    environment.events.spawning_complete.add_listener(lambda **_: gevent.spawn_later(seconds, over.set))
    handlers = {number: gevent.signal_handler(number, over.set) for number in (signal.SIGINT, signal.SIGTERM)}
    runner.start(users, ramp)
    over.wait()
    for number, handler in handlers.items():
        handler.cancel()
        signal.signal(number, signal.SIG_DFL)
    print("Waiting for the last messages, and removing the users.", file=sys.stderr, flush=True)
    runner.quit()
    return 1 if environment.process_exit_code is None else environment.process_exit_code
