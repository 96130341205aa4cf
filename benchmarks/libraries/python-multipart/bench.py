"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

from multipart.multipart import MultipartParser, parse_options_header
from workload import inputs


def parse(content_type, chunks):
    """The name and content of each part, collected as a web framework does."""
    parts, headers, field, value, content = [], {}, bytearray(), bytearray(), bytearray()

    def on_header_end():
        headers[bytes(field).lower()] = bytes(value)
        field.clear()
        value.clear()

    def on_part_end():
        _, options = parse_options_header(headers[b"content-disposition"])
        parts.append((options[b"name"], bytes(content)))
        headers.clear()
        content.clear()

    callbacks = {
        "on_header_field": lambda data, start, end: field.extend(data[start:end]),
        "on_header_value": lambda data, start, end: value.extend(data[start:end]),
        "on_header_end": on_header_end,
        "on_part_data": lambda data, start, end: content.extend(data[start:end]),
        "on_part_end": on_part_end,
    }
    _, options = parse_options_header(content_type)
    parser = MultipartParser(options[b"boundary"], callbacks)
    for chunk in chunks:
        parser.write(chunk)
    parser.finalize()
    return parts


def run(requests):
    return sum(len(content) for request in requests for _, content in parse(*request))


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
