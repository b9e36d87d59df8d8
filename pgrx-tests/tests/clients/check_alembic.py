from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import BigInteger, Column, ForeignKey, MetaData, Table, create_engine, func, text
from with_alembic import without_partitions

models = MetaData()
for schema in [None, "Other"]:
    key = Column("id", BigInteger, primary_key=True, server_default=func.snowflake_next())
    Table("events", models, key, Column("n", BigInteger, index=True), schema=schema, postgresql_partition_by="RANGE (id)")
Table("remarks", models, Column("event", ForeignKey("events.id")))

with create_engine("postgresql+psycopg://").connect() as db:
    db.execute(text('CREATE SCHEMA "Other"'))
    models.create_all(db)
    for table in ["events", '"Other".events']:
        db.execute(text("SELECT snowflake_maintain_partitions(:table, 'day')"), {"table": table})
    db.execute(text("CREATE TABLE events_obsolete ()"))
    db.commit()

    def proposed(**options):
        context = MigrationContext.configure(db, opts={"include_schemas": True, **options})
        return [(change[0], change[1].name) for change in compare_metadata(context, models)]

    include_name = without_partitions(db)
    # Alembic does not commit a migration if its connection was already in a transaction.
    assert not db.in_transaction()
    assert [kind for kind, _ in proposed()].count("remove_table") == 9
    assert proposed(include_name=include_name) == [("remove_table", "events_obsolete")]

print("checked")
