import assert from "node:assert/strict";
import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { orders } from "./schema";

async function main() {
  const db = drizzle(process.env.DATABASE_URL!);
  const added = await db.insert(orders).values([{ note: "a" }, { note: "b" }]).returning();
  assert.equal(added.length, 2);
  for (const order of added) {
    assert.ok(typeof order.id === "bigint" && order.id > 2n ** 60n);
    assert.deepEqual(await db.select().from(orders).where(eq(orders.id, order.id)), [order]);
  }
  await db.$client.end();
  console.log("checked");
}

main();
