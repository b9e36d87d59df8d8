from pathlib import Path

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_alter_order_id")]
    sql = Path(__file__).with_name("snowflake_id.sql").read_text()
    operations = [migrations.RunSQL(sql, migrations.RunSQL.noop)]
