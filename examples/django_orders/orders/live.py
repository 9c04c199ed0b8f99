"""All that the shop knows of longline: a token for a user, and a push when an order has changed."""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from longline import Backend
from orders.models import Order

# The push is made within a web request, which should not wait long for a gateway that is down.
backend = Backend(
    settings.LONGLINE_API_URL, settings.LONGLINE_API_KEY, secret=settings.LONGLINE_SECRET, timeout=2, retries=2
)


def token_for(user: User) -> str:
    """It allows only reading this user's inbox. It is short, so that a page stops soon after its session ends."""
    return backend.token(user.pk, ttl=300)


def announce(order: Order) -> None:
    """Tell the customer, if and when the present transaction commits."""
    customer, update = order.customer_id, order.summary()

    def push() -> None:
        backend.push(customer, update, key=f"order-{update['number']}-step-{update['step']}")

    # With `robust`, a failed push is logged, and does not turn a committed change into an error page.
    transaction.on_commit(push, robust=True)
