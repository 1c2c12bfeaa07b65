import socket

import pytest

from tools.ports import reserved_port


def test_a_reserved_port_is_given_to_nobody_else():
    reserved = {reserved_port() for _ in range(50)}
    assert len(reserved) == 50
    for _ in range(5000):
        with socket.create_server(("127.0.0.1", 0)) as other:
            assert other.getsockname()[1] not in reserved


def test_a_reserved_port_refuses_until_a_server_takes_it_and_after_it_leaves():
    address = "127.0.0.1", reserved_port()
    for _ in range(2):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
        with socket.create_server(address), socket.create_connection(address) as client:
            assert client.getpeername() == address
