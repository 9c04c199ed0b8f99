"""A Celery app as any project has it. The tests and their worker both make one."""

import os
import sys

from celery import Celery
from kombu import Queue


def make_app(broker, name):
    app = Celery(name, broker=broker, backend="rpc://", set_as_current=False)
    app.conf.update(
        task_default_queue=name,
        task_queues=[Queue(name, max_priority=9)],
        control_exchange=name,
        event_exchange=f"{name}.events",
        worker_prefetch_multiplier=1,
        worker_send_task_events=True,
    )
    done = []

    @app.task(name="note", shared=False)
    def note(word):
        done.append(word)
        return done

    @app.task(name="stumble", bind=True, shared=False)
    def stumble(self, times):
        if self.request.retries < times:
            raise self.retry(countdown=0.01)
        return self.request.retries

    @app.task(name="crash_once", bind=True, acks_late=True, reject_on_worker_lost=True, shared=False)
    def crash_once(self):
        if not self.request.delivery_info["redelivered"]:
            os._exit(1)
        return "redelivered"

    return app


if __name__ == "__main__":
    make_app(os.environ["BROKER"], os.environ["NAME"]).start(sys.argv[1:])
