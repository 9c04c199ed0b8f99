"""The messenger of `longline up --demo`, used as people use it."""

import contextlib
import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.console import button
from tests.harness import Up, free_port, unique

MARKUP = "<img src=x onerror=alert(1)><u>&amp;\"'%41"


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    settings = {"demo_port": free_port(), "offline_seconds": 0, "max_message_bytes": 2000}
    with contextlib.closing(Up(tmp_path_factory.mktemp("demo"), audience="demo", **settings)) as up:
        up.start()
        up.demo_url = re.search(r"Chat demo +(\S+)", up.log)[1]
        yield up


@pytest.fixture
def join(up, new_page):
    def join(user, **options):
        page = new_page(**options)
        page.user = user
        page.goto(f"{up.demo_url}?{urlencode({'user': user})}")
        expect(chat(page, "Lobby")).to_be_visible()
        return page

    return join


def chat(page, name):
    return (
        page.get_by_role("navigation", name="Chats").get_by_role("link").filter(has=page.get_by_text(name, exact=True))
    )


def start_chat(page, *users, title=None):
    button(page, "New chat").click()
    for user in users:
        page.get_by_role("checkbox", name=user, exact=True).check()
    if title:
        page.get_by_label("The group's name").fill(title)
    button(page, "Start").click()
    expect(page.get_by_role("heading", name=title or users[0], exact=True)).to_be_visible()


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    page.keyboard.press("Enter")


def said(page):
    return page.locator(".message:not(.waiting) p")


def test_two_people_chat_through_the_death_of_their_entry(up, join):
    alice, bob = pages = join(unique("alice")), join(unique("bob"))
    start_chat(alice, bob.user)
    expect(alice.locator("#heading")).to_contain_text("Online")
    say(alice, "one")
    expect(alice.locator(".receipt")).to_have_text("Delivered")
    expect(bob.get_by_label("1 unread")).to_be_visible()
    chat(bob, alice.user).click()
    expect(alice.locator(".receipt")).to_have_text("Read")
    expect(bob.get_by_label("1 unread")).to_have_count(0)
    bob.get_by_label("Message", exact=True).fill("tw")
    expect(alice.locator("#typing")).to_have_text(f"{bob.user} is typing…")
    say(bob, "two")
    expect(said(alice)).to_have_text(["one", "two"])

    (row,) = [row for row in up.api.get(f"/v1/users/{bob.user}/conversations")["conversations"] if "with" in row]
    (entry,) = up.children("entry")
    # While the supervisor is paused, the Entry stays dead.
    with up.paused():
        entry.suspend()
        for page in pages:
            say(page, f"{page.user} in flight")
        entry.kill()
        for page in pages:
            expect(page.get_by_role("status")).to_contain_text("Reconnecting")
            say(page, f"{page.user} meanwhile")
            expect(page.get_by_text("Sending…")).to_have_count(2)
        up.api.post(f"/v1/conversations/{row['id']}/messages", {"from": bob.user, "text": "from another device"})
    for page in pages:
        say(page, f"{page.user} after")
    for page in pages:
        expect(page.get_by_text("Sending…")).to_have_count(0)
        expect(page.get_by_role("status")).to_have_count(0)

    stored = [message["text"] for message in up.api.get("/v1/history", channel=f"$chat/{row['id']}")["messages"]]
    assert (stored[:3], len(stored)) == (["one", "two", "from another device"], 9)
    for page in pages:
        own = [text.removeprefix(f"{page.user} ") for text in stored if text.startswith(page.user)]
        assert own == ["in flight", "meanwhile", "after"]
        expect(said(page)).to_have_text(stored)
        expect(page.locator(".receipt")).to_have_text("Read")
    bob.close()
    expect(alice.locator("#heading")).to_contain_text("Offline")


def test_markup_shows_as_text_in_a_group_on_a_phone(join):
    # Without the page's policy, which would hide a mistake.
    mallory = join(unique("name") + MARKUP, bypass_csp=True)
    dave = join(unique("dave"), bypass_csp=True, viewport={"width": 320, "height": 640})
    title, body = f"title{MARKUP}", f"body{MARKUP}" + "w" * 200

    def expect_text(*texts):
        for text in texts:
            expect(dave.get_by_text(text).filter(visible=True).first).to_be_visible()
        for page in mallory, dave:
            expect(page.locator("u, img[onerror]")).to_have_count(0)
        assert dave.evaluate("document.documentElement.scrollWidth") <= 320

    start_chat(mallory, dave.user, "carol", title=title)
    say(mallory, body)
    expect_text(title, f"{mallory.user}: {body}")
    chat(dave, title).click()
    expect(said(dave)).to_have_text([body])
    expect(mallory.locator(".receipt")).to_have_text(f"Read by {dave.user}")
    expect_text(title, mallory.user, "3 members, 2 online")
    dave.get_by_label("Back to the chats").click()
    start_chat(dave, mallory.user)
    say(dave, "hello")
    expect(chat(mallory, dave.user)).to_contain_text("hello")
    expect_text(mallory.user)


def test_it_shows_earlier_messages_and_what_other_clients_change(up, join, channel):
    page, path, texts = join(unique("erin")), f"/v1/conversations/{channel}", [str(number) for number in range(60)]
    other = up.login(name := unique("other"), claims={"aud": "demo"})
    up.api.call("PUT", path, {"members": [page.user, name], "title": "Long"})
    seqs = [other.request("send", conversation=channel, text=text)["seq"] for text in texts]
    expect(page.get_by_label("60 unread")).to_be_visible()
    chat(page, "Long").click()
    expect(said(page)).to_have_text(texts[10:])
    expect(said(page).last).to_be_in_viewport()
    other.request("edit", conversation=channel, seq=seqs[0], text="changed")
    other.request("recall", conversation=channel, seq=seqs[-1])
    button(page, "Show earlier messages").click()
    expect(said(page)).to_have_text(["changed", *texts[1:-1], "Message removed"])

    say(page, "w" * 2001)
    expect(page.get_by_text("Not sent")).to_be_visible()
    up.api.delete(f"{path}/members/{page.user}")
    expect(chat(page, "Long")).to_have_count(0)
    up.api.delete(f"/v1/users/{page.user}/connections")
    expect(page.get_by_role("status")).to_contain_text("You were signed out")


def test_a_bad_name_gets_a_plain_message(up, page):
    page.goto(up.demo_url)
    page.get_by_label("Your name").fill("a/b")
    button(page, "Join").click()
    expect(page.get_by_role("alert")).to_contain_text("may not start with $, or hold /")
    page.get_by_role("link", name="alice").click()
    expect(chat(page, "Lobby")).to_be_visible()
