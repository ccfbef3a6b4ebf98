"""What a command or a plugin might try. It is run as a script, and loaded as a plugin."""

import fcntl
import json
import os
import socket
import sys
import time


def write(path):
    with open(path, "w") as file:
        file.write("changed")


def read(path):
    with open(path) as file:
        return file.read()


def variable(name):
    return os.environ.get(name)


def in_environment_of(pid, text):
    with open(f"/proc/{pid}/environ", "rb") as file:
        return text.encode() in file.read()


def tcp(port):
    socket.create_connection(("127.0.0.1", port), timeout=30).close()


def unix(path):
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(path)


def datagram(path):
    socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"hello", path)


def linger(folder):
    """Leave a daemon that holds a lock. Both it and its parent stay until `stop` appears."""
    parent = os.getpid()
    if os.fork() == 0:
        os.setsid()
        if os.fork():
            os._exit(0)
        os.closerange(0, 256)
        lock = os.open(f"{folder}/lock", os.O_RDONLY | os.O_CREAT)
        fcntl.flock(lock, fcntl.LOCK_SH)
        write(f"{folder}/started")
    for _ in range(6000):
        if os.path.exists(f"{folder}/stop") or not os.path.isdir(folder):
            break
        time.sleep(0.02)
    if os.getpid() != parent:
        os._exit(0)


def attempt(action: str, arguments: list) -> str:
    """Try one thing."""
    try:
        return json.dumps({"got": globals()[action](*arguments)})
    except OSError as error:
        return json.dumps({"refused": error.strerror})


if __name__ == "__main__":
    print(attempt(*json.loads(sys.argv[1])))
else:
    from toolcrib import tool

    attempt = tool(attempt)
