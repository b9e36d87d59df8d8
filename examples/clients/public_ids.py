"""Public IDs without a database. `key` is the column of that name in snowflake_id_keys.public_id."""

import re
from hashlib import sha256

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"


def encode(key: bytes, id: int, prefix: str) -> str:
    block = id.to_bytes(8, "big", signed=True) + sha256(prefix.encode()).digest()[:8]
    number = int.from_bytes(Cipher(algorithms.AES(key), modes.ECB()).encryptor().update(block), "big")
    return prefix + "_" + "".join(DIGITS[number >> shift & 31] for shift in range(125, -1, -5))


def decode(key: bytes, text: str, prefix: str) -> int | None:
    match = re.fullmatch(f"{prefix}_([0-7][{DIGITS}]{{25}})", text.strip(), re.ASCII | re.IGNORECASE)
    if not match:
        return None
    number = sum(DIGITS.index(digit) << 5 * place for place, digit in enumerate(match[1].lower()[::-1]))
    block = Cipher(algorithms.AES(key), modes.ECB()).decryptor().update(number.to_bytes(16, "big"))
    return int.from_bytes(block[:8], "big", signed=True) if block[8:] == sha256(prefix.encode()).digest()[:8] else None
