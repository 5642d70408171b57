"""nginx as the remote host, and squid and tinyproxy as peers, all on this namespace's loopback."""

import shlex
import socket
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from harness import Result, Sandbox, need, wait_for
from harness.isolation import add_address

HOST, ADDRESS = "files.test", "203.0.113.7"
BIG_FILE = f"http://{HOST}:8080/big"
BIG_TLS_FILE = f"https://{HOST}:8443/big"
MANY_FILES = f"http://{HOST}:8080/small?[1-2000]"
MANY_TLS_FILES = f"https://{HOST}:8443/small?[1-500]"
CURL = ["curl", "--silent", "--show-error", "--fail", "--fail-early", "--proxytunnel"]
TIMED_CURL = [*CURL, "--output", "/dev/null", "--write-out", r"%{time_total}\n"]

NGINX = """
daemon off; master_process off; pid {top}/nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off; sendfile on; keepalive_timeout 0;
    client_body_temp_path {top}; proxy_temp_path {top}; fastcgi_temp_path {top};
    uwsgi_temp_path {top}; scgi_temp_path {top};
    server {{
        listen 8080; listen 8443 ssl; root {top};
        ssl_certificate {top}/cert.pem; ssl_certificate_key {top}/key.pem;
    }}
}}
"""
SQUID = """
http_port 127.0.0.1:3128
http_access allow all
cache deny all
access_log none
cache_log /dev/null
pid_filename none
pinger_enable off
shutdown_lifetime 0 seconds
visible_hostname localhost
"""
TINYPROXY = "Listen 127.0.0.1\nPort 3129\nLogLevel Critical\n"


def transfer_seconds(result: Result) -> float:
    return sum(map(float, result.expect(0).stdout.split()))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class NetworkLab:
    def __init__(self, sbx: Sandbox, checkout: Path) -> None:
        self.sbx, self.checkout = sbx, checkout
        top = sbx.mkdir("remote")
        self.certificate = top / "cert.pem"
        self.grants = ["--allow-domain", HOST, "--add-host", f"{HOST}:{ADDRESS}"]
        add_address(ADDRESS)
        sbx.supply("/etc/hosts", f"127.0.0.1 localhost\n{ADDRESS} {HOST}\n")
        sbx.write(top / "small", "small\n")
        with sbx.write(top / "big", "").open("w") as big:
            big.truncate(1 << 30)
        request = (
            f"req -x509 -newkey rsa:2048 -nodes -subj /CN={HOST} -keyout key.pem -out cert.pem"
        )
        name = f"subjectAltName=DNS:{HOST}"
        sbx.host(need("openssl"), *request.split(), "-addext", name, cwd=top).expect(0)
        self._start(["nginx", "-e", "stderr", "-c"], NGINX.format(top=top), 8080)

    def _start(self, command: list[str], settings: str, port: int) -> str:
        file = self.sbx.write(f"{command[0]}.conf", settings)
        self.sbx.spawn_host(need(command[0]), *command[1:], file)
        wait_for(lambda: is_listening(port), command[0])
        return f"http://127.0.0.1:{port}"

    @cached_property
    def squid(self) -> str:
        return self._start(["squid", "-N", "-n", f"bench{self.sbx.top.name}", "-f"], SQUID, 3128)

    @cached_property
    def tinyproxy(self) -> str:
        return self._start(["tinyproxy", "-d", "-c"], TINYPROXY, 3129)

    def proxied(self, proxy: str, url: str) -> Callable[[], float]:
        command = [*TIMED_CURL, "--cacert", self.certificate, "--proxy", proxy, url]
        return lambda: transfer_seconds(self.sbx.host(*command))

    def direct(self, url: str) -> Callable[[], float]:
        return self.proxied("", url)

    def sandboxed(self, url: str) -> Callable[[], float]:
        """As on the other side, curl gets only the CAs that it needs. It would parse the system's
        again for each connection, in a run or not, and that would hide the proxy's cost."""
        script = f'exec {shlex.join([*TIMED_CURL, url])} --cacert "$NODE_EXTRA_CA_CERTS"'
        command = [*self.grants, "--ca-cert", self.certificate, "-c", script]
        return lambda: transfer_seconds(self.sbx.run(*command, cwd=self.checkout))
