"""ELF's tables of strings and of hashes."""

import struct
from collections.abc import Sequence

from gpuisa.errors import FormatError

HASH_SEED, GNU_HASH_SEED = 4, 16
"""A hash table that has only so many bytes, its sizes, is completed when the file is made."""
_MOST_BUCKETS = 1 << 24


def raw(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


class Strings:
    """Begins with the strings that a program lists, so that each stays where it was. Others are added."""

    def __init__(self, seed: bytes) -> None:
        self.data, self._seed = bytearray(seed or b"\0"), seed
        self._places: dict[bytes, list[int]] = {}
        offset = 0
        for string in bytes(self.data).split(b"\0")[:-1]:
            self._places.setdefault(string, []).append(offset)
            offset += len(string) + 1

    def peek(self, name: str) -> int:
        """Where the name is that the next use would get, if it is there."""
        places = self._places.get(raw(name))
        return places[0] if places else self._seed.find(raw(name) + b"\0")

    def offset(self, name: str, stated: int = 0) -> int:
        """Where a name is listed several times, each use takes the next."""
        string = raw(name)
        if stated and self._seed.startswith(string + b"\0", stated):
            return stated
        places = self._places.setdefault(string, [])
        if not places:
            tail = self._seed.find(string + b"\0")
            places.append(len(self.data) if tail < 0 else tail)
            self.data += (string + b"\0") * (tail < 0)
        return places.pop(0) if len(places) > 1 and string else places[0]


def gnu_hash(name: str) -> int:
    value = 5381
    for byte in raw(name):
        value = value * 33 + byte & 0xFFFFFFFF
    return value


def _system_v_hash(name: str) -> int:
    value = 0
    for byte in raw(name):
        value = (value << 4) + byte
        value = (value ^ value >> 24 & 0xF0) & 0x0FFFFFFF
    return value


def _sizes(seed: bytes) -> tuple[int, ...]:
    sizes = struct.unpack(f"<{len(seed) // 4}I", seed)
    if not all(0 < each <= _MOST_BUCKETS for each in sizes[::2]):
        raise FormatError(f"a hash table must have from 1 to {_MOST_BUCKETS} buckets")
    return sizes


def hash_table(seed: bytes, names: Sequence[str]) -> bytes:
    (count,) = _sizes(seed)
    buckets, chains = [0] * count, [0] * len(names)
    for index, name in enumerate(names[1:], 1):
        bucket = _system_v_hash(name) % count
        chains[index], buckets[bucket] = buckets[bucket], index
    return struct.pack(f"<{2 + count + len(names)}I", count, len(names), *buckets, *chains)


def gnu_order(seed: bytes, names: Sequence[str]) -> list[int]:
    """The order that the symbols must have: by bucket, from the first that is hashed."""
    count, first, _, _ = _sizes(seed)
    return sorted(range(len(names)), key=lambda index: gnu_hash(names[index]) % count if index >= first else -1)


def gnu_hash_table(seed: bytes, names: Sequence[str]) -> bytes:
    count, first, words, shift = _sizes(seed)
    hashes = [gnu_hash(name) for name in names[first:]]
    bloom, buckets, chains = [0] * words, [0] * count, []
    for index, value in enumerate(hashes):
        bloom[value // 64 % words] |= 1 << value % 64 | 1 << (value >> shift) % 64
        buckets[value % count] = buckets[value % count] or first + index
        chains.append(value & ~1 | (index + 1 == len(hashes) or hashes[index + 1] % count != value % count))
    return seed + struct.pack(f"<{words}Q{count + len(chains)}I", *bloom, *buckets, *chains)
