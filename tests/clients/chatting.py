"""What the black-box tests of chat share."""

from tests.harness import mint
from tests.harness.processes import PATIENCE


def chatter(new_client, user, port, **options):
    client = new_client(f"ws://127.0.0.1:{port}", mint(user, dm=["*"]), **options)
    client.connect()
    return client


def next_of(client, kind):
    while (message := client.receive(PATIENCE)).kind != kind:
        pass
    return message


def entries(client, count):
    """The next durable entries."""
    found = []
    while len(found) < count:
        if (message := client.receive(PATIENCE)).id:
            found.append(message)
    return found


def seqs_by_conversation(messages):
    found = {}
    for message in messages:
        found.setdefault(message.conversation, []).append(message.seq)
    return found
