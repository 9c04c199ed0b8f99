"""What an operator can see of a gateway, from outside."""

import psutil
from prometheus_client.parser import text_string_to_metric_families

MIB = 1024 * 1024


def node_id(gateway, process):
    return next(node["id"] for node in gateway.api.get("/v1/nodes")["nodes"] if node["pid"] == process.pid)


def metrics(gateway, process):
    """One node's samples by name, without the prefix, summed over their labels."""
    node, found = node_id(gateway, process), {}
    for family in text_string_to_metric_families(gateway.api.request("GET", "/v1/metrics").text):
        for sample in family.samples:
            if sample.labels["node"] == node:
                name = sample.name.removeprefix("longline_")
                found[name] = found.get(name, 0) + sample.value
    return found


def memory(process):
    return psutil.Process(process.pid).memory_info().rss


def peak_memory(process):
    with open(f"/proc/{process.pid}/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def descriptor_of(process, client_address):
    """The descriptor by which a process holds a client's connection, if it does."""
    return next(
        (each.fd for each in psutil.Process(process.pid).net_connections() if each.raddr == client_address), None
    )


def status(gateway, user):
    return gateway.api.get(f"/v1/users/{user}")


def connection_ids(gateway, user):
    return [connection["id"] for connection in status(gateway, user)["connections"]]


def history(gateway, channel):
    messages, more = [], True
    while more:
        page = gateway.api.get("/v1/history", channel=channel, after=messages[-1]["id"] if messages else "0")
        messages, more = messages + page["messages"], page["more"]
    return messages


def redis_contents(gateway):
    """Each key, with its number of fields if it is a hash."""
    client = gateway.redis.client
    return {key: client.hlen(key) if client.type(key) == b"hash" else None for key in client.scan_iter(count=1000)}


def data_of(messages):
    return [message["data"] for message in messages]
