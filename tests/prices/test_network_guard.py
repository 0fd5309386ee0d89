"""The guard in tests/conftest.py, tried without an address that leads anywhere."""

import socket

import curl_cffi
import pytest

from tests.conftest import get_peer_host, restrict_to_loopback


def test_another_host_is_refused_before_the_real_call():
    calls = []
    guarded = restrict_to_loopback(lambda *args: calls.append(args), get_peer_host)
    with socket.socket() as sock, pytest.raises(pytest.fail.Exception, match="elsewhere"):
        guarded(sock, ("elsewhere", 80))
    assert not calls


def test_sockets_and_name_lookups_are_guarded():
    calls = socket.socket.connect, socket.socket.connect_ex, socket.socket.sendto, socket.getaddrinfo
    assert {call.__name__ for call in calls} == {"call_if_loopback"}


def test_libcurl_is_stopped():
    with pytest.raises(pytest.fail.Exception, match="libcurl"):
        curl_cffi.Curl().perform()  # no URL is set


def test_loopback_stays_open():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert client.getpeername() == server.getsockname()
