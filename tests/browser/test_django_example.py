"""The shop of examples/django_orders, started by its one command."""

import re
import sys
from pathlib import Path
from signal import SIGINT

from playwright.sync_api import expect

from tests.browser.console import button
from tests.harness import Api, free_port, is_gone, wait_until

RUN = Path(__file__).parents[2] / "examples" / "django_orders" / "run.py"


def four_ports_in_a_row():
    while True:
        first, *_, last = (free_port() for _ in range(4))
        if last == first + 3:
            return first


def order(page, product):
    return page.get_by_role("article").filter(has_text=product)


def step(page, product):
    return order(page, product).locator("[aria-current]")


def test_a_customer_sees_what_was_committed_and_nothing_else(spawn, new_page, tmp_path):
    port = four_ports_in_a_row()
    shop = spawn(sys.executable, RUN, "--port", port, TMPDIR=tmp_path)
    shop.wait_for_log("Ctrl-C stops it")
    assert Api(port).request("GET", "/token").headers["Location"].startswith("/login/")

    def sign_in(user):
        page = new_page()
        page.goto(re.search(rf"as {user} +(\S+)", shop.log)[1])
        page.get_by_label("Username").fill(user)
        page.get_by_label("Password").fill(re.search(r"password is (\w+)", shop.log)[1])
        button(page, "Sign in").click()
        return page

    alice, clerk = sign_in("alice"), sign_in("clerk")
    expect(alice.get_by_role("status")).to_contain_text("Live")
    expect(step(alice, "Desk lamp")).to_have_text("Placed")
    # From here on, only a push can change her page.
    alice.route("**/orders.json", lambda route: route.fulfill(json={"orders": []}))

    button(order(clerk, "Teapot"), "Mark packed").click()
    expect(clerk.get_by_role("alert")).to_contain_text("Teapot is out of stock")
    button(order(clerk, "Notebook"), "Mark packed").click()
    expect(order(clerk, "Notebook")).to_contain_text("Packed · for bob")
    for label in "Packed", "Shipped":
        button(order(clerk, "Desk lamp"), f"Mark {label.lower()}").click()
        expect(step(alice, "Desk lamp")).to_have_text(label)
    # An inbox keeps its order, so a push about either of these would have come first.
    expect(step(alice, "Teapot")).to_have_text("Placed")
    expect(order(alice, "Notebook")).to_have_count(0)

    alice.goto(f"http://127.0.0.1:{port}/warehouse/")
    expect(alice.get_by_role("alert")).to_have_text("That page is for the clerk.")

    started = shop.descendants()
    assert shop.stop(SIGINT) == 0
    wait_until(lambda: all(map(is_gone, started)), "all that it started to end")
    assert list(tmp_path.glob("orders-*")) == []
    assert "Traceback" not in shop.log
