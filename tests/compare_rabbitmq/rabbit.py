"""A RabbitMQ of our own: on loopback, with its own folder, node name and port mapper."""

import contextlib
import shutil
import sys

from tests.harness import Process, free_port
from tests.harness.amqp_frames import FrameClient


class Rabbit(Process):
    password = "guest"

    def __init__(self, folder):
        if not shutil.which("rabbitmq-server"):
            sys.exit("rabbitmq-server 4 must be on the PATH. conda-forge has it")
        self.port, mapper_port = free_port(), str(free_port())
        self._mapper = Process("epmd", ["epmd", "-address", "127.0.0.1", "-port", mapper_port], folder)
        (folder / "plugins").write_text("[].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\ndistribution.listener.interface = 127.0.0.1\n"
            "max_message_size = 1048576\n"
        )
        environment = {
            "HOME": str(folder),
            "ERL_EPMD_PORT": mapper_port,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODENAME": f"compare{self.port}@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "rabbit-data"),
            "RABBITMQ_LOG_BASE": str(folder),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none",
        }
        super().__init__("rabbitmq", ["rabbitmq-server"], folder, environment)

    def launch(self):
        self._mapper.launch()
        return super().launch()

    def is_ready(self):
        with (
            contextlib.suppress(OSError),
            contextlib.closing(FrameClient(self.port, "guest")) as client,
        ):
            return client.open()
        return False

    def close(self):
        super().close()
        self._mapper.close()
