from sqlalchemy import create_engine, event, insert, select
from sqlalchemy.orm import Session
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

print("checked")
