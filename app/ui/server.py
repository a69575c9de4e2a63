"""Starting Streamlit so that it listens on loopback only and talks to no one."""

import ipaddress
import os
import socket
import threading
import time
import webbrowser
from pathlib import Path

from streamlit import net_util
from streamlit.web import bootstrap

from clinical.errors import CamseError

MODEL_VARIABLE = "CAMSE_PAGE_MODEL"  # how `--model` reaches the page's script
_USUAL_PORTS = range(8501, 8600)

# Set here, and not in a config file, because Streamlit looks for that in the working directory.
_OPTIONS = {
    "browser.gatherUsageStats": False,
    "client.disableDataExport": True,  # a table's own CSV button would let formulas through
    "client.showErrorDetails": "none",
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "runner.magicEnabled": False,
    "runner.postScriptGC": False,  # a full collection after every click, with torch loaded, is slow
    "server.enableAgentApi": False,
    "server.enableCORS": True,
    "server.enableXsrfProtection": True,
    "server.fileWatcherType": "none",
    "server.maxUploadSize": 1024,  # MB; the command line takes larger files
    "server.headless": True,  # otherwise it prompts for an email address and writes to ~
    "theme.primaryColor": "#0b6bb5",
}


def serve(model: Path | None, host: str, port: int | None, *, browser: bool) -> None:
    address = _loopback(host)
    port = _free_port(address, [port] if port else list(_USUAL_PORTS))
    if model:
        from app.workflows import bundles

        bundles.load(model)  # a bad one is reported here, not on the page
        os.environ[MODEL_VARIABLE] = str(model.resolve())
    # On seeing an unknown Origin, Streamlit would ask an outside host for this machine's address.
    vars(net_util).update(get_external_ip=lambda: None, get_internal_ip=lambda: None)
    options = _OPTIONS | {
        "server.address": str(address),
        "server.port": port,
        "server.allowedHosts": ["localhost", str(address)],  # against DNS rebinding
    }
    flags = {name.replace(".", "_"): value for name, value in options.items()}
    bootstrap.load_config_options(flags)
    shown = f"[{address}]" if address.version == 6 else address
    url = f"http://{shown}:{port}"
    print(f"CAMSE is at {url} (Ctrl+C stops it).", flush=True)
    if browser:
        threading.Thread(
            target=_open_when_ready, args=(str(address), port, url), daemon=True
        ).start()
    bootstrap.run(str(Path(__file__).with_name("script") / "camse.py"), False, [], flags)


def _open_when_ready(address: str, port: int, url: str) -> None:
    while True:
        try:
            socket.create_connection((address, port)).close()
        except OSError:
            time.sleep(0.1)
        else:
            webbrowser.open(url)
            return


def _loopback(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
        if address.is_loopback:
            return address
    except ValueError:
        pass
    raise CamseError(
        f"The page has no login, so it will not listen on {host}: use --host 127.0.0.1."
    )


def _free_port(address: ipaddress.IPv4Address | ipaddress.IPv6Address, ports: list[int]) -> int:
    family = socket.AF_INET6 if address.version == 6 else socket.AF_INET
    for port in ports:
        try:
            socket.create_server((str(address), port), family=family).close()
        except OSError:
            continue
        return port
    raise CamseError(f"Port {ports[0]} cannot be used on {address}: choose another with --port.")
