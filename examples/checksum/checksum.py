import zlib
from typing import BinaryIO

BLOCK = 16  # pevo-tune: 8..262144 log


def checksum(stream: BinaryIO) -> int:
    """The CRC-32 of a stream that may not fit in memory."""
    value = 0
    while block := stream.read(BLOCK):
        value = zlib.crc32(block, value)
    return value
