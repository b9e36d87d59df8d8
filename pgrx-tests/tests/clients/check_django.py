import sys

import django
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}})
django.setup()

from with_django import Order, create_in_bulk
from with_psycopg import read_snowflake_as_int

with connection.schema_editor() as editor:
    editor.create_model(Order)

single = Order.objects.create(note="single")
bulk = [Order(note=str(n)) for n in range(100)]
with CaptureQueriesContext(connection) as queries:
    create_in_bulk(bulk)
assert sum(query["sql"].startswith("INSERT") for query in queries) == 1

stored = dict(Order.objects.values_list("id", "note"))
assert stored == {order.id: order.note for order in [single, *bulk]}
assert len(stored) == 101 and min(stored) > 2**60

# What the recipe is for: a plain bulk_create stores a key, and does not tell the object.
[plain] = Order.objects.bulk_create([Order(note="plain")])
assert Order.objects.get(note="plain").id > max(stored) and not isinstance(plain.id, int)

if sys.argv[1] == "all":
    # The type snowflake arrives as a str, unless psycopg is told otherwise.
    connection.cursor().execute("ALTER TABLE shop_order ALTER id TYPE snowflake")
    for kind in [str, int]:
        typed = Order.objects.create(note="typed")
        assert type(typed.id) is kind and Order.objects.get(id=typed.id).note == "typed"
        read_snowflake_as_int(connection.connection)

print("checked")
