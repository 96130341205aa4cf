"""Prints the packed size, in bytes, of generated readings from three weather stations."""

import math
import random
import struct
import sys

from archive import pack


def readings(station: int) -> bytes:
    """A record a minute: the time, the temperature, the pressure and the humidity, in 8 bytes."""
    rng = random.Random(station)
    pressure, records = 10130.0, []
    for minute in range(10_000):
        day = math.sin(2 * math.pi * minute / 1440)
        pressure += rng.gauss(0, 0.4)
        temperature, humidity = 150 + 60 * day + rng.gauss(0, 1), 600 - 200 * day + rng.gauss(0, 2)
        records.append(struct.pack("<4h", minute, round(temperature), round(pressure), round(humidity)))
    return b"".join(records)


if __name__ == "__main__":
    stations = (4, 5, 6) if "--other-stations" in sys.argv else (1, 2, 3)
    print(sum(len(pack(readings(station))) for station in stations))
