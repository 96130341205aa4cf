"""Print what ecdsa does with inputs made from $PEVO_SEED, one line each."""

import os
import random

import ecdsa

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


def public(secret):
    return ecdsa.SigningKey.from_secret_exponent(secret, ecdsa.NIST256p).get_verifying_key().to_string().hex()


def sign(message):
    return KEY.sign_deterministic(message).hex()


def verify(signature, message):
    return KEY.get_verifying_key().verify(bytes.fromhex(signature), message)


def load(data):
    return ecdsa.VerifyingKey.from_string(data, ecdsa.NIST256p).to_string().hex()


# Valid keys are slow, so most of the inputs are malformed.
KEY = ecdsa.SigningKey.from_secret_exponent(rng.getrandbits(190) + 1, ecdsa.NIST192p)
for secret in 0, -1, 1, ecdsa.NIST256p.order, rng.getrandbits(255) + 1:
    show(public, secret)
message = rng.randbytes(20)
show(sign, b"")
signature = sign(message)
show(verify, signature, message)
show(verify, signature, message + b"!")
show(verify, "00" * 48, message)
for _ in range(100):
    show(verify, rng.randbytes(rng.randrange(48)).hex(), message)
    show(load, rng.randbytes(rng.choice([0, 10, 63, 64, 65])))
