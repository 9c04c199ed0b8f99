"""Looking after a queue."""

from playwright.sync_api import expect

from tests.browser.console import button, card, row, sign_in
from tests.harness import unique
from tests.harness.queues import Queue


def test_dead_letters_can_be_seen_and_redriven(gateway, page, channel):
    queue = Queue(gateway, unique("queue") + "&amp;'", bind=[channel], retry=[])
    gateway.api.publish(channel, text="<u>failing</u>")
    queue.settle("nack", queue.take())
    sign_in(page, gateway.api, "queues", after=queue.name[:-1])
    page.get_by_role("link", name=queue.name, exact=True).click()
    expect(row(page, "Dead letters", "<u>failing</u>")).to_contain_text(channel)

    for action, title, shown in ("Redrive", "Waiting", "<u>failing</u>"), ("Purge", "Waiting", "Nothing is waiting"):
        button(page, action).click()
        button(page.get_by_role("alertdialog"), action).click()
        expect(card(page, title)).to_contain_text(shown)
    assert queue.counts() == queue.dead.counts() == (0, 0, 0)
