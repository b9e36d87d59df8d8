/* A provider of security labels, named "test", that accepts any label. */
#include "postgres.h"

#include "commands/seclabel.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

static void
accept_label(const ObjectAddress *object, const char *label)
{
}

PGDLLEXPORT void
_PG_init(void)
{
	register_label_provider("test", accept_label);
}
