import sys

from sqlalchemy import create_engine, event, insert, select, text
from sqlalchemy.exc import ProgrammingError
from sqlalchemy.orm import Session
from with_psycopg import read_snowflake_as_int
from with_sqlalchemy import Base, Order, add_in_bulk

engine = create_engine("postgresql+psycopg://")
Base.metadata.create_all(engine)
statements = []
event.listen(engine, "before_cursor_execute", lambda *call: statements.append(call[2]))


def inserts_for(count, add):
    """Adds orders, checks that each knows its own key, and counts the INSERTs."""
    with Session(engine) as session:
        orders = [Order(note=str(n)) for n in range(count)]
        statements.clear()
        add(session, orders)
        session.flush()
        inserts = sum(statement.startswith("INSERT") for statement in statements)
        stored = {key: note for key, note in session.execute(select(Order.id, Order.note))}
        assert stored == {order.id: order.note for order in orders}
        assert len(stored) == count and min(stored) > 2**60
        return inserts


assert inserts_for(1, Session.add_all) == 1
assert inserts_for(100, Session.add_all) == 100
assert inserts_for(100, add_in_bulk) == 1

with Session(engine) as session:
    statements.clear()
    keys = session.scalars(insert(Order).returning(Order.id), [{"note": "x"}] * 100).all()
    assert len(set(keys)) == 100 and len(statements) == 1

if sys.argv[1] == "all":
    # The type snowflake arrives as a str, unless psycopg is told otherwise.
    with Session(engine) as session:
        session.execute(text("ALTER TABLE orders ALTER id TYPE snowflake"))
        session.commit()
    for kind in [str, int]:
        engine.dispose()
        with Session(engine) as session:
            order = Order(note="typed")
            session.add(order)
            session.commit()
            assert type(order.id) is kind and int(order.id) > 2**60
            try:
                assert session.scalar(select(Order.note).where(Order.id == order.id)) == "typed"
                assert kind is int
            except ProgrammingError as error:
                assert kind is str and "snowflake = character varying" in str(error)
        event.listen(engine, "connect", lambda connection, _: read_snowflake_as_int(connection))

print("checked")
