"""Snowflake keys with Django 5.2."""

from django.db import connection, models, transaction


class SnowflakeNext(models.Func):
    function = "snowflake_next"
    output_field = models.BigIntegerField()


class Order(models.Model):
    id: "models.BigIntegerField[int, int]" = models.BigIntegerField(
        primary_key=True, db_default=SnowflakeNext(), editable=False
    )
    note: "models.TextField[str, str]" = models.TextField()

    class Meta:
        app_label = "shop"


def create_in_bulk(orders: list[Order]) -> None:
    """Gets the keys first, in the transaction that stores them."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT snowflake_batch(%s)", [len(orders)])
        for order, (key,) in zip(orders, cursor.fetchall(), strict=True):
            order.id = key
        Order.objects.bulk_create(orders)
