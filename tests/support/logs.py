"""Reading and writing recordings, from hwtop-log(5) alone and with none of hwtop's code."""

import ctypes
import io
import struct
import zlib
from dataclasses import dataclass

MAGIC, SYNC = b"\x89hwtop\r\n", b"\xf7\0hw"
HEADER = struct.Struct("<4scBBxIIqIII")
GAUGE, TEXT, RATE, RATIO, AGE, TOTAL = 0, 1, 2, 3, 4, 5
EVENT_TABLE = 8
ZSTD = ctypes.CDLL("libzstd.so.1")
SIZE = ctypes.c_size_t


def log_header(version=1):
    start = MAGIC + struct.pack("<I", version)
    return start + struct.pack("<I", zlib.crc32(start))


@dataclass
class Frame:
    kind: bytes
    payload: bytes
    time_ns: int
    start: int
    end: int


def frames(data):
    assert data[:16] == log_header()
    at, link = 16, None
    while at < len(data):
        sync, kind, _, _, size, unpacked, time_ns, _, follows, crc = HEADER.unpack_from(data, at)
        (check,) = struct.unpack_from("<I", data, at + 36)
        payload = data[at + 40 : at + 40 + size]
        assert (sync, check, crc) == (SYNC, zlib.crc32(data[at : at + 36]), zlib.crc32(payload))
        assert kind == b"O" or follows == link
        if kind != b"I":
            out = ctypes.create_string_buffer(unpacked)
            assert ZSTD.ZSTD_decompress(out, SIZE(unpacked), payload, SIZE(size)) == unpacked
            payload = out.raw
        yield Frame(kind, payload, time_ns, at, at + 40 + size)
        at, link = at + 40 + size, check


class Payload(io.BytesIO):
    def number(self):
        value = shift = 0
        while (byte := self.read(1)[0]) & 0x80:
            value, shift = value | (byte & 0x7F) << shift, shift + 7
        return value | byte << shift

    def step(self, base):
        step = self.number()
        return (base + (step >> 1 ^ -(step & 1))) % 2**64

    def string(self):
        return self.read(self.number()).decode(errors="replace")

    def column(self):
        name, *_ = [self.string() for _ in range(4)]
        storage, *_ = [self.number() for _ in range(8)]
        return name, storage

    def table(self):
        name, *_ = [self.string() for _ in range(7)]
        self.number()
        return name, [self.column() for _ in range(self.number())]

    def cells(self, columns, base):
        row, given, dropped = dict(base), self.number(), self.number()
        for i, (name, storage) in enumerate(columns):
            if dropped >> i & 1:
                del row[name]
            if given >> i & 1:
                row[name] = self.string() if storage == 2 else self.step(row.get(name, 0))
        return row

    def reading(self, columns, base):
        """Its rows, as keys with cells. Times and reasons are passed over."""
        self.number(), self.number()
        for _ in range(self.number() - 1):
            self.number(), self.string()
        left, rows, key, cells = list(base or []), [], (0, 0), {}
        while code := self.number():
            rows, left = rows + left[: code >> 2], left[code >> 2 :]
            if code & 3 == 3:
                key = self.step(key[0]), self.step(key[1])
                rows.append((key, cells := self.cells(columns, cells)))
            elif (old := left.pop(0)) and code & 3 == 2:
                rows.append((old[0], self.cells(columns, old[1])))
        return rows + left


def samples(data):
    """Each sample's wall time, and its tables' raw cells by name."""
    for frame in frames(data):
        payload = Payload(frame.payload)
        if frame.kind == b"O":
            payload.string(), payload.string(), payload.string()
            tables = [payload.table() for _ in range(payload.number())]
            before, now = {}, {}
        if frame.kind not in b"KD":
            continue
        payload.number(), payload.number(), payload.number()
        if frame.kind == b"K":
            payload.string()
        moment = {}
        while slot := payload.number():
            name, columns = tables[slot - 1]
            moment[name] = payload.reading(columns, None)
        while slot := payload.number():
            name, columns = tables[slot - 1]
            of_before, of_now = divmod(payload.number(), 4)
            old = [None, before.get(name), now.get(name)]
            before[name] = old[of_before] if of_before < 3 else payload.reading(columns, old[2])
            base = before[name] if of_before == 3 else old[2]
            now[name] = old[of_now] if of_now < 3 else payload.reading(columns, base)
        assert not payload.read()
        yield frame.time_ns, {
            name: [cells for _, cells in rows or []] for name, rows in {**now, **moment}.items()
        }


def number(*values):
    out = b""
    for value in values:
        while value >= 0x80:
            out, value = out + bytes([value & 0x7F | 0x80]), value >> 7
        out += bytes([value])
    return out


def step(difference):
    return number(2 * difference if difference >= 0 else -2 * difference - 1)


def string(*texts):
    return b"".join(number(len(text.encode())) + text.encode() for text in texts)


def column(name, kind=GAUGE, scale=0.0, of=0, unit=0):
    storage = 0 if kind == TOTAL else 2 if kind == TEXT else 1
    (bits,) = struct.unpack("<Q", struct.pack("<d", scale))
    declared = string(name, name.upper(), "", "") + number(storage, kind, unit, 0, bits, of, 0, 1)
    return name, declared


def zstd(data):
    out = ctypes.create_string_buffer(len(data) + len(data) // 128 + 999)
    size = ZSTD.ZSTD_compress(out, SIZE(len(out)), data, SIZE(len(data)), 1)
    return out.raw[:size]


class Writer:
    """`tables` maps names to lists of columns. Every sample is a segment of its own."""

    def __init__(self, tables, host="elsewhere", boot="boot-1"):
        self.tables, self.host, self.boot = tables, host, boot
        self.data, self.link, self.count = log_header(), 0, 0

    def frame(self, kind, payload, time_ns, load=0, severity=0, sizes=None, interval=1):
        packed = zstd(payload)
        sizes, crc = sizes or (len(packed), len(payload)), zlib.crc32(packed)
        header = HEADER.pack(
            SYNC, kind, load, severity, *sizes, time_ns, 1000 * interval, self.link, crc
        )
        self.link = zlib.crc32(header)
        self.data += header + struct.pack("<I", self.link) + packed

    def schema(self):
        out = string(self.host, "99.0", "") + number(len(self.tables))
        for name, columns in self.tables.items():
            flags = {"system": 1, "events": EVENT_TABLE}.get(name, 0)
            out += string(name, *[""] * 6) + number(flags, len(columns))
            out += b"".join(declared for _, declared in columns)
        return out

    def reading(self, table, rows, time_step=0, removed=0):
        out, names = step(time_step) + step(0) + number(0), [name for name, _ in self.tables[table]]
        out, last_key, last = out + number(1) * removed, 0, {}
        for index, row in enumerate(rows):
            key = row.get("pid", index)
            out += number(3) + step(key - last_key) + step(0)
            out += number(sum(1 << names.index(name) for name in row))
            out += number(sum(1 << names.index(name) for name in last if name not in row))
            for name in filter(row.__contains__, names):
                value = row[name]
                out += string(value) if isinstance(value, str) else step(value - last.get(name, 0))
            last_key, last = key, row
        return out + number(0)

    def sample(self, wall, now, before=None, monotonic=None, interval=1, **marks):
        """Times are in seconds. `before` has readings from one second earlier."""
        self.count += 1
        time_ns = (monotonic or self.count * interval + 1) * 10**9
        self.link = zlib.crc32(self.boot.encode())
        self.frame(b"O", self.schema(), time_ns)
        out, slots = number(self.count, time_ns, interval * 10**9), list(self.tables)
        out += string(self.boot)
        if "events" in now:
            out += number(slots.index("events") + 1) + self.reading("events", now["events"])
        out += number(0)
        for slot, table in enumerate(slots, 1):
            if table in (before or {}):
                out += number(slot, 15) + self.reading(table, before[table], -(10**9))
                out += self.reading(table, now[table], 10**9, len(before[table]))
            elif table in now and table != "events":
                out += number(slot, 3) + self.reading(table, now[table])
        self.frame(b"K", out + number(0), int(wall * 10**9), interval=interval, **marks)
        return self
