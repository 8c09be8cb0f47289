"""Run llama.cpp's server, which speaks the Messages API, on loopback."""

import http.client
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager

_HOST, _MOST_START_SECONDS = "127.0.0.1", 120


@contextmanager
def llama_server(model_path, context_tokens):
    """Yield the server's URL. It answers one request at a time, so each has the whole context."""
    if not (program := shutil.which("llama-server")):
        raise FileNotFoundError("llama-server is not on the PATH. conda-forge has it, in llama.cpp.")
    port = _free_port()
    options = {"model": model_path, "ctx-size": context_tokens, "parallel": 1, "host": _HOST, "port": port}
    command = [
        program,
        "--jinja",
        *(word for name, value in options.items() for word in (f"--{name}", str(value))),
    ]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            _wait_until_healthy(process, port, log)
            yield f"http://{_HOST}:{port}"
        finally:
            # It has nothing to save, and a gentler signal would wait for a request in progress.
            process.kill()


def _free_port():
    with socket.socket() as probe:
        probe.bind((_HOST, 0))
        return probe.getsockname()[1]


def _wait_until_healthy(process, port, log):
    deadline = time.monotonic() + _MOST_START_SECONDS
    while not _is_healthy(port):
        if process.poll() is not None or time.monotonic() > deadline:
            log.seek(0)
            raise RuntimeError(f"llama-server did not start:\n{log.read()[-2_000:].decode(errors='replace')}")
        time.sleep(0.1)


def _is_healthy(port):
    try:
        with closing(http.client.HTTPConnection(_HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except OSError:
        return False
