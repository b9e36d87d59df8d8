"""The type snowflake with psycopg 3, which SQLAlchemy and Django use."""

from psycopg import Connection
from psycopg.types import TypeInfo
from psycopg.types.numeric import IntLoader


def read_snowflake_as_int(connection: Connection) -> None:
    """Call this on each new connection."""
    info = TypeInfo.fetch(connection, "snowflake")
    if info is None:
        raise LookupError("the type snowflake is not on the search path")
    connection.adapters.register_loader(info.oid, IntLoader)
