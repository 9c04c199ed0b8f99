"""A Celery app with longline as its broker. It mails each message that no device of its recipient has acked."""

import os
from pathlib import Path
from urllib.parse import quote

from celery import Celery, bootsteps
from celery.utils.log import get_task_logger
from kombu import Consumer, Exchange, Queue

API_KEY = os.environ.get("LONGLINE_API_KEY") or Path(".longline/api_key").read_text().strip()
PORT = os.environ.get("LONGLINE_AMQP_PORT", "5672")

# longline makes these events for as long as this queue exists, also while no worker runs.
UNDELIVERED = Queue("undelivered", Exchange("longline.events", "topic"), routing_key="undelivered")

app = Celery("fallback", broker=f"amqp://worker:{quote(API_KEY, safe='')}@127.0.0.1:{PORT}//")
# So that `delay` returns only once the task is stored.
app.conf.broker_transport_options = {"confirm_publish": True}
log = get_task_logger(__name__)


@app.task(acks_late=True, autoretry_for=(OSError,), retry_backoff=True)
def send_mail(event_id, user, message):
    """Call your mail service here. An event can come twice: `event_id` and `user` make an idempotency key."""
    log.info("mail to %s: %r (event %s)", user, message.get("text", message.get("data")), event_id)


class TakeUndelivered(bootsteps.ConsumerStep):
    """An event is not in the form of a Celery task, so it has a consumer of its own inside the worker."""

    def get_consumers(self, channel):
        return [Consumer(channel, [UNDELIVERED], callbacks=[self.start_tasks], accept=["json"], prefetch_count=100)]

    def start_tasks(self, event, delivery):
        for user in event["users"]:
            send_mail.delay(event["id"], user, event["message"])
        # Last, so that the event comes again if this worker dies before its tasks are stored.
        delivery.ack()


app.steps["consumer"].add(TakeUndelivered)
