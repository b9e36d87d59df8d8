"""Keeps Alembic's autogenerate from proposing to drop partitions."""

from collections.abc import Callable

from sqlalchemy import Connection, text

PARTITIONS = """
    SELECT 'table', nspname, relname, NULL FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relispartition
    UNION ALL
    SELECT 'foreign_key_constraint', nspname, conname, relname
    FROM pg_constraint JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE conparentid <> 0"""


def without_partitions(db: Connection) -> Callable[[str | None, str, dict[str, str | None]], bool]:
    """A filter for `include_name`. It also hides the foreign key that PostgreSQL adds for each partition."""
    with db.engine.connect() as own:
        hidden = {tuple(row) for row in own.execute(text(PARTITIONS))}

    def include_name(name: str | None, kind: str, parents: dict[str, str | None]) -> bool:
        schema = parents.get("schema_name") or db.dialect.default_schema_name
        return (kind, schema, name, parents.get("table_name")) not in hidden

    return include_name
