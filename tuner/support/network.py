"""Tells gloo and NCCL which network to use. By default they pick one by the host's name, or take the first."""

import os

import psutil

LOOPBACK = "127.0.0.1"


def _using(interface: str) -> dict[str, str]:
    return {"GLOO_SOCKET_IFNAME": interface, "NCCL_SOCKET_IFNAME": f"={interface}"}  # without `=`, it is a prefix


ON_LOOPBACK = _using("lo")


def through(address: str) -> dict[str, str]:
    """The variables for the interface that has this address, except those that the user has set."""
    for interface, held in psutil.net_if_addrs().items():
        if any(item.address == address for item in held):
            return {name: value for name, value in _using(interface).items() if name not in os.environ}
    return {}
