"""The test project's own app. `Order` has the 32-bit key that older projects have."""

from django.conf import settings
from django.db import models


class Product(models.Model):
    name = models.CharField(max_length=50)


class Order(models.Model):
    id = models.AutoField(primary_key=True)
    buyer = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    products = models.ManyToManyField(Product)


class Parcel(models.Model):
    order = models.ForeignKey(Order, on_delete=models.CASCADE)
