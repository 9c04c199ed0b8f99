"""Every setting, with its default and its meaning. docs/settings.md is the manual."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, SecretStr

MIB = 1024 * 1024
DAY = 86_400


class Retention(BaseModel):
    """What the channels under one filter keep. A missing limit is the `channel_` setting of that name."""

    max: int | None = None
    seconds: float | None = None
    bytes: int | None = None


class Claims(BaseModel):
    """What anonymous clients may do."""

    subscribe: list[str] = []
    publish: list[str] = []
    deny: list[str] = []


class Settings(BaseModel):
    host: str = "127.0.0.1"
    api_host: str = "127.0.0.1"
    rpc_host: str = "127.0.0.1"
    ws_port: int | None = 8700
    api_port: int = 8701
    tcp_port: int | None = 8702
    logic_port: int = 8703
    entry_rpc_port: int = 0
    metrics_port: int | None = None
    advertise: str | None = None
    logic: list[str] = []
    entries: int = 1
    logics: int = 1
    data_dir: Path = Path(".longline")
    redis_url: SecretStr | None = None
    fsync: Literal["always", "everysec"] = "always"
    replicas: int | Literal["auto"] = "auto"

    secret: SecretStr | None = None
    api_key: SecretStr | None = None
    rpc_secret: SecretStr | None = None
    extra_secrets: list[SecretStr] = []
    extra_api_keys: list[SecretStr] = []
    extra_rpc_secrets: list[SecretStr] = []
    public_key: str | None = None
    jwks_url: str | None = None
    audience: str | None = None
    issuer: str | None = None
    anonymous: bool | Claims = False

    heartbeat_seconds: float = 25
    lease_seconds: float = 15
    drain_seconds: float = 20
    login_seconds: float = Field(10, description="How long a new connection may take to send its login.")
    stall_seconds: float = Field(30, description="How long a client may leave its socket full before a 4002.")
    audit_seconds: float = Field(50, description="How often an Entry checks all its routes and logs against Redis.")
    rpc_seconds: float = Field(5, description="How long one tier waits for another before it tries elsewhere.")

    max_message_bytes: int = MIB
    rate_limit: int = 1000
    max_connections: int = Field(0, description="Connections for one Entry; 0 is as many as its open files allow.")
    max_subscriptions: int = Field(1000, description="Subscriptions for one connection.")
    max_logins: int = Field(1000, description="Logins in progress on one Entry; more are told to come back.")
    send_queue_bytes: int = Field(8 * MIB, description="What may wait for one slow client before a 4002.")
    send_queues_bytes: int = Field(256 * MIB, description="What may wait for all the slow clients of one Entry.")
    lanes: int = Field(2, description="Batches that one Entry may have in flight to Logic.")

    inbox_max: int = 10_000
    inbox_seconds: float = 7 * DAY
    inbox_bytes: int = 64 * MIB
    channel_max: int = 1000
    channel_seconds: float = 3600
    channel_bytes: int = 64 * MIB
    retention: dict[str, Retention] = Field({}, description="Channel limits by filter. The first match counts.")

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    @property
    def logic_addresses(self) -> list[str]:
        return self.logic or [f"127.0.0.1:{self.logic_port}"]

    @property
    def redis_address(self) -> str:
        """`redis_url`, or else the private Redis's socket."""
        if self.redis_url:
            return self.redis_url.get_secret_value()
        return f"unix://{(self.data_dir / 'redis.sock').resolve()}"

    @property
    def accepted_secrets(self) -> list[str]:
        return _revealed(self.secret, self.extra_secrets)

    @property
    def accepted_api_keys(self) -> list[str]:
        return _revealed(self.api_key, self.extra_api_keys)

    @property
    def accepted_rpc_secrets(self) -> list[str]:
        return _revealed(self.rpc_secret, self.extra_rpc_secrets)


def _revealed(main: SecretStr | None, extras: list[SecretStr]) -> list[str]:
    """The one to sign with comes first."""
    return [secret.get_secret_value() for secret in ([main] if main else []) + extras]
