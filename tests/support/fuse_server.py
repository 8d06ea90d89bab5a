"""A FUSE file system in which every name is a file of zeros, from include/uapi/linux/fuse.h.

fuse_server.py POINT mounts it. A read of the file "stuck" is never answered.
"""

import ctypes
import errno
import os
import struct
import sys

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS = 1, 2, 3, 14, 15, 17
INIT, INTERRUPT, BATCH_FORGET = 26, 36, 42
ROOT, PLAIN, STUCK = 1, 2, 3
DIRECT_IO = 1


def attributes(node):
    mode = 0o40755 if node == ROOT else 0o100644
    return struct.pack("6Q10I", node, 1 << 30, 0, 0, 0, 0, 0, 0, 0, mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body):
    if operation == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 12, 9, 4096)
    if operation == LOOKUP:
        node = STUCK if body.startswith(b"stuck\0") else PLAIN
        return struct.pack("4Q2I", node, 0, 600, 600, 0, 0) + attributes(node)
    if operation == GETATTR:
        return struct.pack("Q2I", 600, 0, 0) + attributes(node)
    if operation == OPEN:
        return struct.pack("Q2I", 0, DIRECT_IO, 0)
    if operation == READ:
        return bytes(struct.unpack_from("2QI", body)[2])
    if operation == STATFS:
        return struct.pack("5Q10I", 1000, 900, 900, 0, 0, 4096, 255, 4096, *[0] * 7)
    return None


def serve(point):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    if ctypes.CDLL(None).mount(b"bucket", point.encode(), b"fuse.zerofs", 0, options.encode()):
        sys.exit("cannot mount")
    while True:
        request = os.read(device, 1 << 20)
        _, operation, unique, node = struct.unpack_from("2I2Q", request)
        if operation in (FORGET, INTERRUPT, BATCH_FORGET) or (operation, node) == (READ, STUCK):
            continue
        reply = answer(operation, node, request[40:])
        error, reply = (-errno.ENOSYS, b"") if reply is None else (0, reply)
        os.write(device, struct.pack("IiQ", 16 + len(reply), error, unique) + reply)


if __name__ == "__main__":
    serve(sys.argv[1])
