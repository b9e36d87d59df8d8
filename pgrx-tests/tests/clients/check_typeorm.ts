import assert from "node:assert/strict";
import { DataSource } from "typeorm";
import { dataSource, Order } from "./orders";

async function checkInserts(db: DataSource) {
  const orders = db.getRepository(Order);
  const single = await orders.save(orders.create({ note: "single" }));
  const many = await orders.save(Array.from({ length: 100 }, (_, n) => orders.create({ note: `${n}` })));
  const inserted = await orders.insert([{ note: "a" }, { note: "b" }]);
  assert.equal(inserted.generatedMaps.filter((row) => /^\d{19}$/.test(row.id)).length, 2);
  for (const order of [single, ...many]) {
    assert.match(order.id, /^\d{19}$/);
    assert.deepEqual(await orders.findOneBy({ id: order.id }), order);
    const stored = await db.query(`SELECT note FROM ${orders.metadata.tablePath} WHERE id::text = $1`, [order.id]);
    assert.deepEqual(stored, [{ note: order.note }]);
  }
}

async function pendingStatements(db: DataSource) {
  return (await db.driver.createSchemaBuilder().log()).upQueries.map((it) => it.query);
}

async function checkBasicCase(db: DataSource) {
  await db.synchronize();
  await checkInserts(db);
  assert.deepEqual(await pendingStatements(db), []);
  await db.synchronize();
  assert.equal(await db.manager.count(Order), 103);
}

/** Connects as an application's tests do, with dropSchema and synchronize, twice. */
async function checkDropSchema(options: object = {}) {
  for (let run = 0; run < 2; run++) {
    const db = new DataSource({ ...dataSource.options, dropSchema: true, synchronize: true, ...options });
    await db.initialize();
    await checkBasicCase(db);
    await db.destroy();
  }
}

async function checkTypeSnowflake() {
  await dataSource.query("ALTER TABLE orders ALTER id TYPE snowflake");
  await checkInserts(dataSource);
  // The manual warns that synchronize would drop the column, with its keys.
  assert.ok((await pendingStatements(dataSource)).includes('ALTER TABLE "orders" DROP COLUMN "id"'));
}

async function main() {
  await dataSource.initialize();
  await checkBasicCase(dataSource);
  if (process.argv[2] === "all") {
    await assert.rejects(dataSource.dropDatabase(), { code: "2BP01", message: /snowflake_status/ });
    await checkTypeSnowflake();
    await checkDropSchema({ url: process.env.DATABASE_URL!.replace(/postgres$/, "shop_test") });
  }
  await dataSource.query("CREATE SCHEMA shop");
  await checkDropSchema({ schema: "shop" });
  await dataSource.destroy();
  console.log("checked");
}

main();
