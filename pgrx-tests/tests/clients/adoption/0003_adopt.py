from django.contrib.postgres.operations import CreateExtension
from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_alter_order_id")]
    operations = [
        CreateExtension("snowflake_id"),
        migrations.RunSQL("SELECT snowflake_adopt_tables('{shop_order, shop_product}')"),
    ]
