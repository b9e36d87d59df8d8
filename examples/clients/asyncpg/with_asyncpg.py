"""Snowflake keys with asyncpg."""

# asyncpg's classes take type arguments only in its stubs.
from __future__ import annotations

from asyncpg import Connection, Record


async def create_table(db: Connection[Record]) -> None:
    await db.execute("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text)")


async def add_order(db: Connection[Record], note: str) -> int:
    key: int = await db.fetchval("INSERT INTO orders (note) VALUES ($1) RETURNING id", note)
    return key


async def copy_orders(db: Connection[Record], notes: list[str]) -> None:
    await db.copy_records_to_table("orders", columns=["note"], records=[(note,) for note in notes])


async def copy_orders_with_keys(db: Connection[Record], notes: list[str]) -> list[int]:
    """Gets the keys first, in the transaction that stores them."""
    async with db.transaction():
        keys = [row[0] for row in await db.fetch("SELECT snowflake_batch($1)", len(notes))]
        await db.copy_records_to_table("orders", columns=["id", "note"], records=zip(keys, notes))
    return keys


async def read_snowflake_as_int(db: Connection[Record]) -> None:
    """Call this on each new connection, for example as a pool's `init`."""
    await db.set_builtin_type_codec("snowflake", schema="public", codec_name="int8")
