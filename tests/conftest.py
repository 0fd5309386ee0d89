"""For every test: no network, an isolated price cache, and seeded property tests."""

import socket

import curl_cffi
import pytest
from hypothesis import HealthCheck, settings

from tests.prices.replay import service  # noqa: F401

settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

LOOPBACK_HOSTS = {None, "", "localhost", "127.0.0.1", "::1"}


def fail_network_access(destination):
    # pytest.fail raises a BaseException, so a library that catches Exception cannot suppress it.
    pytest.fail(f"tests may not use the network, and this one tried {destination}")


def restrict_to_loopback(function, get_host):
    def call_if_loopback(*args, **kwargs):
        host = get_host(*args, **kwargs)
        return function(*args, **kwargs) if host in LOOPBACK_HOSTS else fail_network_access(host)

    return call_if_loopback


def get_peer_host(sock, *args):
    return args[-1][0] if sock.family in (socket.AF_INET, socket.AF_INET6) else None


@pytest.fixture(autouse=True, scope="session")
def block_network(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("connect", "connect_ex", "sendto"):
            patch.setattr(socket.socket, name, restrict_to_loopback(getattr(socket.socket, name), get_peer_host))
        for name in ("getaddrinfo", "gethostbyname"):
            patch.setattr(socket, name, restrict_to_loopback(getattr(socket, name), lambda host, *_, **__: host))
        # libcurl opens sockets without Python's socket module.
        patch.setattr(curl_cffi.Curl, "perform", lambda *_, **__: fail_network_access("libcurl"))
        patch.setattr(curl_cffi.AsyncCurl, "add_handle", lambda *_, **__: fail_network_access("libcurl"))
        patch.setenv("MARULES_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def price_cache(tmp_path_factory, monkeypatch):
    """The directory of the download cache, which does not exist yet."""
    directory = tmp_path_factory.mktemp("cache") / "marules"
    monkeypatch.setenv("MARULES_CACHE", str(directory))
    return directory
