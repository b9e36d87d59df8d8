import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import type { PGlite } from "@electric-sql/pglite";
import { openDatabase } from "./database";

/** The first column of a statement's rows. */
async function column(db: PGlite, sql: string, ...parameters: unknown[]): Promise<any[]> {
  const result = await db.query<unknown[]>(sql, parameters, { rowMode: "array" });
  return result.rows.map((row) => row[0]);
}

async function addRow(db: PGlite, table: string): Promise<bigint> {
  const [id] = await column(db, `INSERT INTO ${table} DEFAULT VALUES RETURNING id`);
  assert.ok(typeof id === "bigint" && id > 2n ** 60n);
  return id;
}

async function checkQueryRefusesTheMigration(db: PGlite) {
  const migration = readFileSync("stand_in.sql", "utf8") + "SELECT snowflake_id_internal.configure(worker_id => 1)";
  await assert.rejects(db.query(migration), /cannot insert multiple commands/);
}

async function checkGeneratingAndReading(db: PGlite) {
  await db.exec("CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next())");
  const before = Date.now();
  const id = await addRow(db, "orders");
  const [time] = await column(db, "SELECT snowflake_time($1)", id);
  assert.ok(before <= time.getTime() && time.getTime() <= Date.now());
  assert.deepEqual(await column(db, "SELECT snowflake_worker_id($1)", id), [1]);
  const recent = "SELECT id FROM orders WHERE snowflake_within(id, tstzrange($1, NULL))";
  assert.deepEqual(await column(db, recent, time), [id]);

  const batch = await column(db, "SELECT snowflake_batch(5000)");
  assert.equal(batch.length, 5000);
  assert.ok(batch.every((next, n) => next > (batch[n - 1] ?? id)));
  // The manual warns that a small key is no BigInt.
  assert.deepEqual(await column(db, "SELECT 5::bigint"), [5]);
}

async function checkFeed(db: PGlite) {
  const last = await addRow(db, "orders");
  const page = "SELECT id FROM orders WHERE id > $1 AND id <= snowflake_settled()";
  await db.exec("BEGIN");
  const id = await addRow(db, "orders");
  assert.deepEqual(await column(db, page, last), []);
  await db.exec("COMMIT");
  assert.deepEqual(await column(db, page, last), [id]);
}

async function checkTools(db: PGlite) {
  await db.exec(readFileSync("stand_in_tools.sql", "utf8"));
  await db.exec(`
    CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_next()) PARTITION BY RANGE (id);
    SELECT snowflake_maintain_partitions('events', 'day', ahead => 1);
    CREATE TABLE customers (id bigserial PRIMARY KEY);
    CREATE TABLE clicks (id serial PRIMARY KEY);
    INSERT INTO clicks DEFAULT VALUES;
  `);
  await addRow(db, "events");
  assert.match((await column(db, "SELECT tableoid::regclass FROM events"))[0], /^events_\d{4}_/);

  assert.deepEqual(await column(db, "SELECT tbl FROM snowflake_survey('public') WHERE ready"), ["customers"]);
  await db.exec("SELECT snowflake_adopt('customers')");
  await addRow(db, "customers");
  for (const step of await column(db, "SELECT snowflake_adoption_script('clicks', reorder_columns => true)")) {
    await db.exec(step);
  }
  const id = await addRow(db, "clicks");
  assert.deepEqual(await column(db, "SELECT id FROM clicks ORDER BY id"), [1, id]);
}

async function checkPublicIds(db: PGlite) {
  const vectors = readFileSync("public_ids.csv", "utf8").trim().split("\n").slice(1).map((line) => line.split(","));
  const [key] = vectors[0];
  await db.query("SELECT snowflake_create_public_id_key($1)", [Buffer.from(key, "hex")]);
  for (const [, prefix, id, text] of vectors.filter((vector) => vector[0] === key)) {
    assert.deepEqual(await column(db, "SELECT snowflake_public_id($1::bigint, $2)", id, prefix), [text]);
    assert.deepEqual(await column(db, "SELECT snowflake_from_public_id($1, $2)::text", text, prefix), [id]);
  }
}

async function checkClockInThePast(db: PGlite) {
  const realNow = Date.now;
  Date.now = () => realNow() - 3_600_000;
  await assert.rejects(addRow(db, "orders"), { code: "55000", message: /behind the last ID/ });
  Date.now = realNow;
}

async function main() {
  let db = await openDatabase("pglite");
  await checkQueryRefusesTheMigration(db);
  await checkGeneratingAndReading(db);
  await checkFeed(db);
  await checkTools(db);
  await checkPublicIds(db);
  const last = await addRow(db, "orders");
  await db.close();

  // Only a stand-in that has kept its state can tell that the clock is behind.
  db = await openDatabase("pglite");
  await checkClockInThePast(db);
  assert.ok((await addRow(db, "orders")) > last);
  await db.close();
  console.log("checked");
}

main();
