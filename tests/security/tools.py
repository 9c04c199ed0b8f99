"""Certificates, and sockets that arrive in the ways that proxies and TLS clients do."""

import socket
import ssl

import trustme

from tests.harness import TcpClient, WsClient
from tests.harness.processes import PATIENCE

NAME = "gateway.test"
PROXY, STRANGER = "127.0.0.2", "127.0.0.9"

CA = trustme.CA()


def trusting(ca=CA):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    ca.configure_trust(context)
    return context


def issue(folder, prefix="tls", *names, ca=CA, **options):
    """Write a certificate and its key, and return the settings that name them."""
    folder.mkdir(exist_ok=True)
    leaf = ca.issue_cert(*names or [NAME], **options)
    cert, key = folder / f"{prefix}.crt", folder / f"{prefix}.key"
    cert.write_bytes(b"".join(pem.bytes() for pem in leaf.cert_chain_pems))
    leaf.private_key_pem.write_to_path(key)
    return {f"{prefix}_cert": cert, f"{prefix}_key": key}


def authority(folder, ca=CA):
    ca.cert_pem.write_to_path(folder / "ca.pem")
    return folder / "ca.pem"


def mutual(folder, name="longline", ca=CA):
    return issue(folder, "rpc_tls", name, ca=ca) | {"rpc_tls_ca": authority(folder, ca)}


def dial(port, source="127.0.0.1", header=b"", tls=None):
    peer = socket.create_connection(("127.0.0.1", port), PATIENCE, (source, 0))
    peer.sendall(header)
    return tls.wrap_socket(peer, server_hostname=NAME) if tls else peer


def connect(gateway, transport, port=None, headers=None, **how):
    port = port or getattr(gateway.entries[0], f"{transport}_port")
    peer = dial(port, **how)
    client = WsClient(port, sock=peer, additional_headers=headers) if transport == "ws" else TcpClient(port, peer)
    gateway.clients.append(client)
    return client


def read_to_end(peer):
    with peer:
        try:
            return b"".join(iter(lambda: peer.recv(65536), b""))
        except ConnectionResetError:
            return b""


def logged_address(gateway, client, user):
    """Log in and leave, and return the address in the close log."""
    client.login(gateway.token(user))
    client.close()
    entry = gateway.entries[0]
    entry.wait_for_log(f"user={user} ")
    line = next(line for line in entry.log.splitlines() if f"user={user} " in line)
    return line.partition(" address=")[2].split()[0]
