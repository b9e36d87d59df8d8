/*
 * A foreign data wrapper whose tables are empty, and whose handler returns the same FdwRoutine each
 * time. The struct is const, so a write to it crashes the backend at once.
 */
#include "postgres.h"

#include "fmgr.h"
#include "foreign/fdwapi.h"
#include "optimizer/paths.h"

PG_MODULE_MAGIC;

/* Declaring the table empty ends its planning here, so no other callback is needed. */
static void
get_rel_size(PlannerInfo *root, RelOptInfo *rel, Oid table)
{
	mark_dummy_rel(rel);
}

static const FdwRoutine routine = {.type = T_FdwRoutine, .GetForeignRelSize = get_rel_size};

PG_FUNCTION_INFO_V1(static_handler);

Datum
static_handler(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(&routine);
}
