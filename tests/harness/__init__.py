"""Real processes on loopback, and thin clients to drive them. Nothing here imports the code under test."""

from tests.harness.api import Api, Response
from tests.harness.clients import Closed, RawClient, TcpClient, WsClient
from tests.harness.gateway import API_KEY, EVERYTHING, RPC_SECRET, SECRET, Gateway, mint, unique
from tests.harness.processes import LONGLINE, Process, clean_environment, free_port, wait_until
from tests.harness.redis_server import SingleRedis
from tests.harness.up import Up, is_gone, run

__all__ = [
    "API_KEY",
    "EVERYTHING",
    "LONGLINE",
    "RPC_SECRET",
    "SECRET",
    "Api",
    "Closed",
    "Gateway",
    "Process",
    "RawClient",
    "Response",
    "SingleRedis",
    "TcpClient",
    "Up",
    "WsClient",
    "clean_environment",
    "free_port",
    "is_gone",
    "mint",
    "run",
    "unique",
    "wait_until",
]
