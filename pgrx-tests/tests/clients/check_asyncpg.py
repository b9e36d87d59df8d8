import asyncio
import sys

import asyncpg
import with_asyncpg as recipe

NOTES = [str(n) for n in range(100)]


async def check_key(db, key, note, kind=int):
    assert type(key) is kind and int(key) > 2**60
    row = await db.fetchrow("SELECT id, id::text AS digits, note FROM orders WHERE id = $1", int(key))
    assert tuple(row) == (key, str(key), note)


async def check_inserts(db, kind=int):
    await db.execute("TRUNCATE orders")
    await check_key(db, await recipe.add_order(db, "single"), "single", kind)
    await recipe.copy_orders(db, ["copied"] * 100)
    copied = await db.fetch("SELECT id FROM orders WHERE note = 'copied'")
    assert len(copied) == 100
    for (key,) in copied:
        await check_key(db, key, "copied", kind)


async def check_keys_first(db):
    assert await recipe.copy_orders_with_keys(db, []) == []
    for key, note in zip(await recipe.copy_orders_with_keys(db, NOTES), NOTES, strict=True):
        await check_key(db, key, note)


async def check_type_snowflake():
    """The type arrives as a str, and COPY cannot send it, unless asyncpg is told otherwise."""
    db = await asyncpg.connect()
    await db.execute("ALTER TABLE orders ALTER id TYPE snowflake")
    await check_inserts(db, str)
    try:
        await recipe.copy_orders_with_keys(db, NOTES)
    except asyncpg.InternalClientError as error:
        assert "no binary format encoder" in str(error)
    else:
        raise AssertionError("COPY sent a type that asyncpg does not know")
    await recipe.read_snowflake_as_int(db)
    await check_inserts(db)
    await check_keys_first(db)
    await db.close()


async def main():
    db = await asyncpg.connect()
    await recipe.create_table(db)
    await check_inserts(db)
    await check_keys_first(db)
    await db.close()
    if sys.argv[1] == "all":
        await check_type_snowflake()
    print("checked")


asyncio.run(main())
