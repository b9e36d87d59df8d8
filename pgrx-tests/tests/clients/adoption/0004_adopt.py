from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_snowflake_id")]
    operations = [
        migrations.RunSQL("""
            ALTER TABLE public.shop_order ALTER COLUMN id DROP IDENTITY;
            ALTER TABLE public.shop_product ALTER COLUMN id DROP IDENTITY;
            ALTER TABLE public.shop_order ALTER COLUMN id SET DEFAULT public.snowflake_next();
            ALTER TABLE public.shop_product ALTER COLUMN id SET DEFAULT public.snowflake_next();
        """),
    ]
