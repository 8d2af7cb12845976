"""The ports through which LightGBM connects the workers. It listens on all interfaces."""

import errno
import socket
import time
from collections.abc import Sequence
from dataclasses import dataclass

_PORT_WAIT_SECONDS = 65  # after a broken connection, Linux keeps its port closed for 60


@dataclass(frozen=True)
class Ports:
    local_listen_port: int | None = None
    machines: str | None = None

    def assign(self, hosts: Sequence[str]) -> list[int]:
        """A port for the worker on each of `hosts`, or 0 where any will do."""
        if self.machines is not None and self.local_listen_port is not None:
            raise ValueError("Give either machines or local_listen_port, not both.")
        if self.machines is not None:
            return _listed_ports(self.machines, hosts)
        if self.local_listen_port is None:
            return [0] * len(hosts)
        first = _checked_port(self.local_listen_port)
        return [_checked_port(first + hosts[:at].count(host)) for at, host in enumerate(hosts)]


def _listed_ports(machines: str, hosts: Sequence[str]) -> list[int]:
    unused = list(dict.fromkeys(entry.strip() for entry in str(machines).split(",")))
    ports = []
    for host in hosts:
        entries = [entry for entry in unused if entry.startswith(f"{host}:")]
        if not entries:
            raise ValueError(
                f"machines must list a different host:port for each worker, but {machines!r} has "
                f"too few for the {hosts.count(host)} on {host}."
            )
        unused.remove(entries[0])
        ports.append(_checked_port(entries[0].removeprefix(f"{host}:")))
    return ports


def _checked_port(port: object) -> int:
    if not (str(port).isdecimal() and 0 < int(str(port)) < 2**16):
        raise ValueError(f"A port must be a whole number from 1 to 65535, got {port!r}.")
    return int(str(port))


def reserve(holder: socket.socket, port: int) -> int:
    """Bind `holder` to `port`, or to any free one if that is 0, and return the port."""
    deadline = time.monotonic() + _PORT_WAIT_SECONDS
    while True:
        try:
            holder.bind(("", port))  # not the worker's address, which may belong to a gateway
            return holder.getsockname()[1]
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() > deadline:
                raise RuntimeError(f"A worker cannot listen on port {port}: {error}.") from None
        time.sleep(0.1)


def ipv4_address(host: str) -> str:
    """LightGBM takes neither names nor IPv6."""
    try:
        return socket.gethostbyname(host)
    except OSError:
        raise RuntimeError(f"LightGBM needs an IPv4 address, and {host} has none.") from None
