// `prisma migrate` runs a schema engine that it downloads from Prisma's own host, outside npm. This check
// calls the WebAssembly build of that engine instead. That build can write, apply and reset migrations.
// It cannot read a database's tables through the pg adapter, so `checkNoDrift` reads the default itself.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { PrismaPg } from "@prisma/adapter-pg";
import { bindMigrationAwareSqlAdapterFactory } from "@prisma/driver-adapter-utils";
import * as wasm from "@prisma/schema-engine-wasm/schema_engine_bg";
import { findOrder, prisma, toJson } from "./orders";

const schema = readFileSync("schema.prisma", "utf8");
const firstMigration = readFileSync("migrations/1_snowflake_id/migration.sql", "utf8");
const onStandIn = process.argv[2] === "basic";
const filters = { externalTables: [], externalEnums: [] };

async function startEngine() {
  const code = readFileSync("node_modules/@prisma/schema-engine-wasm/schema_engine_bg.wasm");
  const { instance } = await WebAssembly.instantiate(code, { "./schema_engine_bg.js": wasm });
  wasm.__wbg_set_wasm(instance.exports);
  instance.exports.__wbindgen_start();
  const adapter = new PrismaPg({ connectionString: process.env.DATABASE_URL });
  const options = { datamodels: [["schema.prisma", schema]] };
  return wasm.SchemaEngine.new(options, () => {}, bindMigrationAwareSqlAdapterFactory(adapter));
}

/** The migration that leads to schema.prisma from another schema, or from an empty database. */
async function migrationFrom(other?: string) {
  const target = (content: string) => ({ tag: "schemaDatamodel", files: [{ path: "schema.prisma", content }] });
  const from = other ? target(other) : { tag: "empty" };
  return (await engine.diff({ from, to: target(schema), script: true, exitCode: null, filters })).stdout;
}

/** Applies the example's first migration and then one for the table, and counts those that were pending. */
async function migrate() {
  const scripts = { "1_snowflake_id": firstMigration, "2_orders": await migrationFrom() };
  if (onStandIn) {
    // The pg adapter splits a migration at every semicolon, even inside the stand-in's DO block.
    await prisma.$executeRawUnsafe(firstMigration);
    scripts["1_snowflake_id"] = "SELECT";
  }
  const migrationsList = {
    baseDir: "migrations",
    lockfile: { path: "migration_lock.toml", content: null },
    shadowDbInitScript: "",
    migrationDirectories: Object.entries(scripts).map(([path, value]) => ({
      path,
      migrationFile: { path: "migration.sql", content: { tag: "ok", value } },
    })),
  };
  return (await engine.applyMigrations({ migrationsList, filters })).appliedMigrationNames.length;
}

/** Prisma compares a default as text, so the schema must spell it as PostgreSQL prints it. */
async function checkNoDrift() {
  const [{ printed }] = await prisma.$queryRaw`
    SELECT column_default::text AS printed FROM information_schema.columns
    WHERE table_name = 'orders' AND column_name = 'id'`;
  const withDefault = (sql: string) => schema.replace(/dbgenerated\(".*?"\)/, `dbgenerated("${sql}")`);
  assert.match(await migrationFrom(withDefault(printed)), /empty migration/);
  assert.match(await migrationFrom(withDefault(`public.${printed}`)), /SET DEFAULT/);
}

async function checkInserts() {
  const single = await prisma.order.create({ data: { note: "single" } });
  const data = Array.from({ length: 100 }, (_, n) => ({ note: `${n}` }));
  const many = await prisma.order.createManyAndReturn({ data });
  assert.equal(many.length, 100);
  for (const order of [single, ...many]) {
    assert.ok(typeof order.id === "bigint" && order.id > 2n ** 60n);
    const [stored] = await prisma.$queryRaw`SELECT id::text, note FROM orders WHERE id = ${order.id}`;
    assert.deepEqual(JSON.parse(toJson(order)), stored);
    assert.deepEqual(await findOrder(stored.id), order);
  }
  assert.throws(() => JSON.stringify(single), /serialize a BigInt/);
}

const engine = await startEngine();
for (let run = 0; run < 2; run++) {
  await engine.reset({ filter: filters });
  assert.deepEqual([await migrate(), await migrate()], [2, 0]);
  await checkNoDrift();
  await checkInserts();
}
if (!onStandIn) {
  await prisma.$executeRaw`TRUNCATE orders`;
  await prisma.$executeRaw`ALTER TABLE orders ALTER id TYPE snowflake`;
  await checkInserts();
}
console.log("checked");
// The engine has no way to close its connections.
process.exit();
