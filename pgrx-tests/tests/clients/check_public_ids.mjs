// Checks examples/clients/public_ids.mjs against the vectors in the file that the argument names.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { decode, encode } from "../../../examples/clients/public_ids.mjs";

const vectors = readFileSync(process.argv[2], "utf8").trim().split("\n").slice(1);
assert(vectors.length > 500);

for (const vector of vectors) {
  const [hex, prefix, number, text] = vector.split(",");
  const [key, id] = [Buffer.from(hex, "hex"), BigInt(number)];
  assert.equal(encode(key, id, prefix), text);
  assert.equal(decode(key, text, prefix), id);
  assert.equal(decode(key, ` ${text.toUpperCase()}\n`, prefix), id);

  const [digits, cut] = [text.slice(-26), text.slice(0, -1)];
  const typo = cut + (text.endsWith("0") ? "1" : "0");
  for (const wrong of ["", digits, typo, cut, `${text}0`, `${prefix}_z${digits.slice(1)}`, `${cut}\u212a`]) {
    assert.equal(decode(key, wrong, prefix), null, wrong);
  }
  assert.equal(decode(key, `other_${digits}`, "other"), null);
}

console.log("checked");
