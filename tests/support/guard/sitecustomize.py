"""Loaded by every Python process that a test starts: refuses and records any call to an address beyond loopback."""

import atexit
import gc
import ipaddress
import os
import sys


def _is_local(host):
    if isinstance(host, bytes):
        host = host.decode()
    if host in (None, "", "localhost"):
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_outside(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if not _is_local(host):
        _record(f"refused {event} {host} in {' '.join(sys.orig_argv[1:3])}")
        raise PermissionError(f"the tests allow no call to {host}")


def _record(line):
    with open(os.environ["GUARD_LOG"], "a") as log:  # noqa: PTH123
        log.write(line + "\n")


# The rest saves time: these processes spend most of theirs on importing.
gc.set_threshold(50_000)
atexit.register(gc.freeze)  # collecting the modules at the exit would take another second
sys.modules["triton"] = None  # it serves only GPUs, and would report the frozen objects as leaks
sys.modules.update(dict.fromkeys(os.environ.get("UNIMPORTABLE", "").split()))  # what a test must do without

if "GUARD_LOG" in os.environ:
    sys.addaudithook(_refuse_outside)
    _record(f"watching {' '.join(sys.orig_argv[1:3])}")
