"""Packs sensor readings for storage. Every setting starts at xz's default."""

import lzma

SETTINGS = {
    "lc": 3,  # pevo-tune: 0..4
    "lp": 0,  # pevo-tune: 0..2
    "pb": 2,  # pevo-tune: 0..4
    "nice_len": 64,  # pevo-tune: 8..273 log
    "mf": lzma.MF_BT4,  # pevo-tune: lzma.MF_BT4 | lzma.MF_BT2 | lzma.MF_HC4
}
DELTA_DISTANCE = 0  # pevo-tune: 0 | 1 | 2 | 4 | 8


def pack(data: bytes) -> bytes:
    delta = [{"id": lzma.FILTER_DELTA, "dist": DELTA_DISTANCE}] if DELTA_DISTANCE else []
    return lzma.compress(data, filters=[*delta, {"id": lzma.FILTER_LZMA2, **SETTINGS}])
