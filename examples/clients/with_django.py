"""Snowflake keys with Django 5.2."""

from django.db import models


class SnowflakeNext(models.Func):
    function = "snowflake_next"
    output_field = models.BigIntegerField()


class Order(models.Model):
    id = models.BigIntegerField(primary_key=True, db_default=SnowflakeNext(), editable=False)
    note = models.TextField()

    class Meta:
        app_label = "shop"
