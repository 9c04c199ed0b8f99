"""Why did this user not get that message?"""

from playwright.sync_api import expect

from tests.browser.console import button, card, row, sign_in, visit
from tests.harness import wait_until


def test_it_finds_an_undelivered_message_and_sees_it_arrive(gateway, page, user):
    api = gateway.api
    phone, laptop = (gateway.login(user, device=device) for device in ("phone", "laptop"))
    phone.request("ack", id=api.push(user, text="paid")["id"])
    phone.close()
    wait_until(lambda: api.get(f"/v1/users/{user}")["last_close"], "the close to be noted")
    shipped = api.push(user, text="shipped", key="order-7")

    sign_in(page, api)
    page.get_by_role("link", name="Users").click()
    page.get_by_label("User", exact=True).fill(user)
    button(page, "Look up").click()
    expect(page.get_by_text("1 message undelivered")).to_be_visible()
    expect(card(page, "Devices")).to_contain_text("Last close client_closed on phone")
    for text in "Delivered", "phone: acked", "laptop: not acked":
        expect(row(page, "Inbox", "paid")).to_contain_text(text)
    for text in "Undelivered", "phone: offline", "laptop: not acked":
        expect(row(page, "Inbox", "shipped")).to_contain_text(text)

    page.get_by_label("Message key or id").fill("order-7")
    page.keyboard.press("Enter")
    expect(row(page, "Message #2", "phone")).to_contain_text("gets this at its next login")
    laptop.request("ack", id=shipped["id"])
    expect(card(page, "Message #2")).to_contain_text("Delivered")
    visit(page, "users", user=user)
    expect(page.get_by_text("1 device is behind")).to_be_visible()


def test_it_says_why_there_is_nothing_to_show(gateway, page, user):
    sign_in(page, gateway.api, "users", user=user)
    expect(page.get_by_text("The gateway knows nothing of this user")).to_be_visible()
    visit(page, "users", user=user, message="never/sent")
    expect(page.get_by_text("The inbox keeps no message with this key or id")).to_be_visible()
    gateway.api.push(user, text="brief", ttl=0.001)
    visit(page, "users", user=user)
    expect(page.get_by_text("1 message expired with no ack")).to_be_visible()
    visit(page, "users", user="$nobody")
    expect(page.get_by_role("alert")).to_contain_text("may not start with $")


def test_it_finds_a_chat_message_that_a_member_has_not_got(gateway, page, user, channel):
    api, other = gateway.api, f"{user}-other"
    api.call("PUT", f"/v1/conversations/{channel}", {"members": [user, other], "title": "Night shift"})
    sent = api.post(f"/v1/conversations/{channel}/messages", {"text": "who has the keys?"})
    gateway.login(other).request("read", conversation=channel, seq=sent["seq"])

    sign_in(page, api, "users", user=user)
    expect(row(page, "Conversations", "Night shift")).to_contain_text("1 unread")
    page.get_by_role("link", name="Night shift").click()
    expect(row(page, "Members", other)).to_contain_text("Read all")
    expect(card(page, "Members").get_by_role("row").filter(has_not_text=other).last).to_contain_text(
        "Not all delivered"
    )
    expect(row(page, "Messages", "#2")).to_contain_text("who has the keys?")

    gateway.login(other).request("send", conversation=channel, text="a slip")
    expect(row(page, "Messages", "#3").last).to_contain_text("a slip")
    gateway.login(other).request("recall", conversation=channel, seq=3)
    expect(card(page, "Messages")).not_to_contain_text("a slip")


def test_a_kick_asks_first(gateway, page, user):
    phone, laptop = (gateway.login(user, device=device) for device in ("phone", "laptop"))
    old_token, dialog = gateway.token(user), page.get_by_role("alertdialog")
    sign_in(page, gateway.api, "users", user=user)

    button(page, "Kick user").click()
    expect(button(dialog, "Cancel")).to_be_focused()
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)
    expect(button(page, "Kick user")).to_be_focused()
    phone.expect_nothing(gateway.api)

    button(page, "Kick phone").click()
    button(dialog, "Kick").click()
    phone.expect_close(4501)
    expect(page.get_by_text("Closed 1 connection.")).to_be_visible()
    laptop.request("ping")

    button(page, "Kick user").click()
    dialog.get_by_role("checkbox").check()
    button(dialog, "Kick").click()
    laptop.expect_close(4501)
    again = gateway.connect()
    again.send("login", token=old_token)
    again.expect_close(4502)
