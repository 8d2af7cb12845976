"""The ports and addresses through which LightGBM connects the workers."""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from skmlltr import LSRanker
from skmlltr.distributed._network import Ports
from tests.distributed.fits import SMALL, assert_one_model, spread

pytest.importorskip("distributed")
from tests.distributed.threads import Threads, in_background

pytestmark = pytest.mark.usefixtures("threads")

CLONE_NEWNET = 0x40000000


def free_ports(count):
    """Consecutive ones, below those that the system hands out by itself."""
    for first in range(12400 + os.getpid() % 700 * 10, 30000, count):
        with suppress(OSError):
            for port in range(first, first + count):
                with socket.socket() as probe:
                    probe.bind(("", port))
            return list(range(first, first + count))


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        (Ports(), [0, 0, 0]),
        (Ports(local_listen_port=12400), [12400, 12400, 12401]),
        (Ports(machines="b:3, a:1,ab:9,a:2,c:4"), [1, 3, 2]),
    ],
)
def test_each_worker_gets_a_port_of_its_host(ports, expected):
    assert ports.assign(["a", "b", "a"]) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"local_listen_port": 12400, "machines": "127.0.0.1:1"}, "not both"),
        ({"local_listen_port": 0}, "from 1 to 65535, got 0"),
        ({"local_listen_port": 65535}, "got 65536"),
        ({"local_listen_port": 1.5}, "got 1.5"),
        ({"machines": "127.0.0.1:12400,127.0.0.1:12400"}, "too few for the 2 on 127.0.0.1"),
        ({"machines": "127.0.0.1:12400,127.0.0.1:http"}, "got 'http'"),
    ],
)
def test_bad_ports_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        spread(LSRanker(**SMALL), Threads(), table, **options)


def test_fixed_ports_are_used_and_are_free_for_the_next_fit(table, monkeypatch):
    monkeypatch.setattr("skmlltr.distributed._network._PORT_WAIT_SECONDS", 0)
    ports = free_ports(3)
    addresses = [f"127.0.0.1:{port}" for port in ports]
    cluster = Threads(3)
    spread(LSRanker(**SMALL), cluster, table, local_listen_port=ports[0])
    assert cluster.addresses == addresses
    ranker = spread(LSRanker(**SMALL), cluster, table, machines=",".join(addresses[::-1]))
    assert cluster.addresses == addresses[::-1]
    assert_one_model(ranker, table)


def test_a_port_in_use_is_awaited_and_then_named(table, monkeypatch):
    port = free_ports(2)[0]
    with socket.create_server(("127.0.0.1", port)) as other:
        with monkeypatch.context() as patch:
            patch.setattr("skmlltr.distributed._network._PORT_WAIT_SECONDS", 0)
            with pytest.raises(RuntimeError, match=f"cannot listen on port {port}.*in use"):
                spread(LSRanker(**SMALL), Threads(), table, local_listen_port=port)
        threading.Timer(0.5, other.close).start()
        assert_one_model(spread(LSRanker(**SMALL), Threads(), table, local_listen_port=port), table)


def test_a_worker_may_go_by_a_name_but_not_by_ipv6(table):
    cluster = Threads(hosts=["localhost", "localhost"])
    assert_one_model(spread(LSRanker(**SMALL), cluster, table), table)
    assert all(address.startswith("127.0.0.1:") for address in cluster.addresses)
    with pytest.raises(RuntimeError, match="needs an IPv4 address, and ::1 has none"):
        spread(LSRanker(**SMALL), Threads(hosts=["[::1]", "[::1]"]), table)


def enter_new_network(*addresses):
    """Move this thread, and those that it starts, to a network that has nothing but loopback."""
    if sys.platform != "linux" or not shutil.which("ip") or ctypes.CDLL(None).unshare(CLONE_NEWNET):
        pytest.skip("Needs the right to make network namespaces.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for address in addresses:
        subprocess.run(["ip", "address", "add", address, "dev", "lo"], check=True)


def test_a_worker_behind_a_gateway_trains(table):
    """The second worker advertises an address that only the first one's network has."""
    gateway = "10.0.0.2"

    class TwoNetworks(Threads):
        def start_thread(self, function, *arguments):
            next(networks).submit(in_background, function, *arguments)

    def pipe(source, target):
        with suppress(OSError):
            while data := source.recv(2**16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def forward(server):
        incoming, _ = server.accept()
        with incoming, socket.socket() as outgoing:
            while outgoing.connect_ex(("127.0.0.1", 12400)):
                pass
            for end in (incoming, outgoing):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            in_background(pipe, incoming, outgoing)
            pipe(outgoing, incoming)

    with ThreadPoolExecutor(1) as outside, ThreadPoolExecutor(1) as inside:
        outside.submit(enter_new_network, "10.0.0.1", gateway).result()
        inside.submit(enter_new_network).result()
        networks = iter([outside, inside])
        cluster = TwoNetworks(hosts=["10.0.0.1", gateway])
        with outside.submit(socket.create_server, (gateway, 12400)).result() as server:
            inside.submit(in_background, forward, server)
            machines = f"10.0.0.1:12500,{gateway}:12400"
            assert_one_model(spread(LSRanker(**SMALL), cluster, table, machines=machines), table)
