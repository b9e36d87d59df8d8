import django
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}})
django.setup()

from with_django import Order

with connection.schema_editor() as editor:
    editor.create_model(Order)

single = Order.objects.create(note="single")
with CaptureQueriesContext(connection) as queries:
    bulk = Order.objects.bulk_create(Order(note=str(n)) for n in range(100))
assert sum(query["sql"].startswith("INSERT") for query in queries) == 1

stored = dict(Order.objects.values_list("id", "note"))
assert stored == {order.id: order.note for order in [single, *bulk]}
assert len(stored) == 101 and min(stored) > 2**60

print("checked")
