"""Knowing when the gateway is ready, and telling the user what to try."""

import contextlib
import http.client
import os
import shlex
import shutil
import sysconfig
from pathlib import Path

from longline.common.config import Config
from longline.common.logs import log
from longline.common.settings import Settings
from longline.supervisor.tiers import local_address


def is_ready(settings: Settings) -> bool:
    listeners = [(settings.api_host, settings.api_port), (settings.host, settings.ws_port)]
    return all(_says_ready(local_address(host, port)) for host, port in listeners if port)


def _says_ready(address: str) -> bool:
    with contextlib.closing(http.client.HTTPConnection(address, timeout=0.5)) as connection:
        try:
            connection.request("GET", "/readyz")
            response = connection.getresponse()
            response.read()
        except (OSError, http.client.HTTPException):
            return False
    return response.status == 200


def announce(config: Config, settings: Settings) -> None:
    api = f"http://{local_address(settings.api_host, settings.api_port)}"
    websocket = settings.ws_port and f"ws://{local_address(settings.host, settings.ws_port)}/ws"
    tcp = settings.tcp_port and local_address(settings.host, settings.tcp_port)
    if settings.log_format == "json":
        log.info("longline is ready", websocket=websocket, tcp=tcp, api=api)
        return

    is_usual = settings.data_dir == Settings.model_fields["data_dir"].default
    where = "" if is_usual else f" --data-dir {shlex.quote(str(settings.data_dir))}"
    key_file = shlex.quote(str(settings.data_dir / "api_key"))
    key = "$LONGLINE_API_KEY" if config.load().api_key else f"$(cat {key_file})"
    print(
        f"""
longline is ready.

  WebSocket  {websocket or "off"}
  TCP        {tcp or "off"}
  HTTP API   {api}

To try it, open two more terminals. In each:

  cd {shlex.quote(str(Path.cwd()))}{_onto_path()}

Then listen in one, and push in the other:

  longline listen alice{where}
  longline push alice '{{"order": 1042, "status": "shipped"}}'{where}

Or push as your backend would:

  curl {api}/v1/push -H "Authorization: Bearer {key}" -d '{{"users": ["alice"], "text": "hello"}}'

Ctrl-C stops it.
""",
        flush=True,
    )


def _onto_path() -> str:
    """What a new terminal needs in order to find the `longline` command."""
    if shutil.which("longline") and "VIRTUAL_ENV" not in os.environ:
        return ""
    scripts = Path(sysconfig.get_path("scripts"))
    if (scripts / "activate").exists():
        return f" && . {shlex.quote(str(scripts / 'activate'))}"
    return f' && PATH={shlex.quote(str(scripts))}:"$PATH"'
