import { readFile } from "node:fs/promises";
import { PGlite } from "@electric-sql/pglite";
import { pgcrypto } from "@electric-sql/pglite/contrib/pgcrypto";

/** Opens the database in a folder, or a new one in memory. */
export async function openDatabase(dataDir?: string): Promise<PGlite> {
  const db = await PGlite.create({ dataDir, extensions: { pgcrypto } });
  const standIn = await readFile("stand_in.sql", "utf8");
  await db.exec(`
    CREATE EXTENSION IF NOT EXISTS pgcrypto;  -- Only public IDs need it.
    ${standIn}
    SELECT snowflake_id_internal.configure(worker_id => 1);
  `);
  return db;
}
