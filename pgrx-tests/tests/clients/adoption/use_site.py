"""Does what a user of the site would do, and prints whether the new product and order have Snowflake IDs."""

from django.contrib.auth.models import Group, User
from django.test import Client

from shop.models import Order, Parcel, Product

name = f"user{User.objects.count()}"
user = User.objects.create_superuser(name, password="secret")
user.groups.add(Group.objects.create(name=name))

browser = Client(headers={"host": "localhost"})
assert browser.post("/admin/login/", {"username": name, "password": "secret"}).status_code == 302
assert browser.get("/admin/").status_code == 200, "the new account is not logged in"

assert browser.post("/admin/shop/product/add/", {"name": name}).status_code == 302
product = Product.objects.get(name=name)
assert browser.post("/admin/shop/order/add/", {"buyer": user.pk, "products": [product.pk]}).status_code == 302
order = Order.objects.get(buyer=user)
[parcel] = Parcel.objects.bulk_create([Parcel(order=order)])

assert Parcel.objects.get(pk=parcel.pk, order__pk=order.pk).order.products.get() == product
for page in [f"product/{product.pk}/change", f"order/{order.pk}/change", f"order/{order.pk}/history"]:
    assert browser.get(f"/admin/shop/{page}/").status_code == 200, page

print(product.pk > 2**60, order.pk > 2**60)
