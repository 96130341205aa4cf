"""Uploads of a file and its title: each request's Content-Type, and its body in chunks of 64 kB."""

import random
import string

CHUNK = 64 * 1024


def inputs(seed, count=8, sizes=(200_000, 1_000_000)):
    rng = random.Random(seed)

    def request(index):
        boundary = "----WebKitFormBoundary" + "".join(rng.choices(string.ascii_letters + string.digits, k=16))
        head = (
            f'--{boundary}\r\nContent-Disposition: form-data; name="title"\r\n\r\nPhoto {index}\r\n'
            f'--{boundary}\r\nContent-Disposition: form-data; name="file"; filename="photo{index}.jpg"\r\n'
            "Content-Type: image/jpeg\r\n\r\n"
        )
        body = head.encode() + rng.randbytes(rng.randint(*sizes)) + f"\r\n--{boundary}--\r\n".encode()
        chunks = [body[start : start + CHUNK] for start in range(0, len(body), CHUNK)]
        return f"multipart/form-data; boundary={boundary}", chunks

    return [request(index) for index in range(count)]
