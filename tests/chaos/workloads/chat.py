"""Groups and direct conversations: clients and a backend write, members catch up, and a guest comes and goes."""

from tests.chaos.workloads.backend_sender import BackendPoster
from tests.chaos.workloads.client_sender import ClientSender
from tests.chaos.workloads.guest import Guest
from tests.chaos.workloads.member import Member

_MEMBERS, _TALKERS, _GROUPS = 3, 3, 2


def start(traffic):
    gateway = traffic.gateway
    members, talkers = [f"member{at}" for at in range(_MEMBERS)], [f"talker{at}" for at in range(_TALKERS)]
    groups = [f"group{at}" for at in range(_GROUPS)]
    for group in groups:
        gateway.api.call("PUT", f"/v1/conversations/{group}", {"members": members + talkers})
    conversations = {user: list(groups) for user in members + talkers}
    for talker in talkers:
        with gateway.login(talker, claims={"dm": members}) as client:
            for member in members:
                direct = client.request("send", to=member, data="not text, so no tag")["conversation"]
                conversations[talker].append(direct)
                conversations[member].append(direct)
    logs = {user: [f"$chat/{each}" for each in own] for user, own in conversations.items()}
    for at, user in enumerate([*members, members[0], talkers[0]]):
        traffic.spawn(Member(traffic, user, ("tcp", "ws")[at // _MEMBERS], logs[user]).join().run)
    for talker in talkers:
        traffic.spawn(ClientSender(traffic, talker, "tcp", logs[talker]).run)
    traffic.spawn(BackendPoster(traffic, "poster", logs[members[0]]).run)
    Guest(traffic, "guest", groups[0]).start()
