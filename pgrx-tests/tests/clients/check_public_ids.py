"""Checks examples/clients/public_ids.py against the vectors in the file that the argument names."""

import csv
import sys

from public_ids import decode, encode

with open(sys.argv[1]) as file:
    vectors = list(csv.DictReader(file))
assert len(vectors) > 500

for vector in vectors:
    key, prefix, id, text = bytes.fromhex(vector["key"]), vector["prefix"], int(vector["id"]), vector["public_id"]
    assert encode(key, id, prefix) == text, vector
    assert decode(key, text, prefix) == id, vector
    assert decode(key, f" {text.upper()}\n", prefix) == id, vector

    digits = text[-26:]
    typo = text[:-1] + ("1" if text.endswith("0") else "0")
    for wrong in ["", digits, typo, text[:-1], text + "0", f"{prefix}_z{digits[1:]}", text[:-1] + "\u212a"]:
        assert decode(key, wrong, prefix) is None, wrong
    assert decode(key, f"other_{digits}", "other") is None, vector

print("checked")
