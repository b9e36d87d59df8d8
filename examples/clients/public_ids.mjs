// Public IDs without a database. `key` is the column of that name in snowflake_id_keys.public_id.

import { createCipheriv, createDecipheriv, createHash } from "node:crypto";

const DIGITS = "0123456789abcdefghjkmnpqrstvwxyz";
/** @type {(prefix: string) => Buffer} */
const tag = (prefix) => createHash("sha256").update(prefix).digest().subarray(0, 8);

/** @type {(key: Buffer, id: bigint, prefix: string) => string} */
export function encode(key, id, prefix) {
  const block = Buffer.concat([Buffer.alloc(8), tag(prefix)]);
  block.writeBigInt64BE(id);
  const hex = createCipheriv(`aes-${key.length * 8}-ecb`, key, null).update(block).toString("hex");
  return `${prefix}_` + BigInt(`0x${hex}`).toString(32).padStart(26, "0").replace(/./g, (c) => DIGITS[parseInt(c, 32)]);
}

/** @type {(key: Buffer, text: string, prefix: string) => bigint | null} */
export function decode(key, text, prefix) {
  const match = new RegExp(`^${prefix}_([0-7][${DIGITS}]{25})$`, "i").exec(text.trim());
  if (!match) return null;
  const number = [...match[1].toLowerCase()].reduce((sum, c) => sum * 32n + BigInt(DIGITS.indexOf(c)), 0n);
  const aes = createDecipheriv(`aes-${key.length * 8}-ecb`, key, null).setAutoPadding(false);
  const block = aes.update(number.toString(16).padStart(32, "0"), "hex");
  return block.subarray(8).equals(tag(prefix)) ? block.readBigInt64BE() : null;
}
