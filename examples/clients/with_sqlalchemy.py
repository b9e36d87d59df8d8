"""Snowflake keys with SQLAlchemy 2."""

from sqlalchemy import BigInteger, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(
        BigInteger, primary_key=True, server_default=func.snowflake_next()
    )
    note: Mapped[str]


def add_in_bulk(session: Session, orders: list[Order]) -> None:
    """Gets the keys first, in the session's transaction, so that the flush can batch the rows."""
    keys = session.scalars(select(func.snowflake_batch(len(orders))))
    for order, key in zip(orders, keys, strict=True):
        order.id = key
    session.add_all(orders)
    session.flush()
