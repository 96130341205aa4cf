"""Sums up lines such as `north,21.5`: the lowest, mean and highest reading of each station."""


def summarize(lines: list[str]) -> dict[str, tuple[float, float, float]]:
    readings: dict[str, list[float]] = {}
    for line in lines:
        station, _, value = line.partition(",")
        station = station.strip().lower()
        if station not in readings.keys():
            readings[station] = []
        if value.strip():
            readings[station].append(float(value))
    return {
        station: (min(values), sum(values) / len(values), max(values))
        for station, values in readings.items()
        if values
    }
