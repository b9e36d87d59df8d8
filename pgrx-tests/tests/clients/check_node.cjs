const assert = require("node:assert/strict");
const pg = require("pg");
const recipe = require("../../../examples/clients/with_node.cjs");

async function asText(client) {
  const id = await recipe.addOrder(client, "new");
  assert.match(id, /^\d{19}$/);
  assert.deepEqual(await recipe.orderAsJson(client, id), { id, note: "new" });

  for (const known of ["8765432109876543210", "8765432109876543211"]) {
    await client.query("INSERT INTO orders VALUES ($1, 'known')", [known]);
    const json = JSON.stringify(await recipe.orderAsJson(client, known));
    assert.equal(json, `{"id":"${known}","note":"known"}`);
    const uncast = await client.query("SELECT to_json($1::bigint) AS id", [known]);
    assert.notEqual(JSON.stringify(uncast.rows[0].id), known);
  }
}

async function asSnowflake(client) {
  await client.query("ALTER TABLE orders ALTER id TYPE snowflake");
  const typed = await recipe.addOrder(client, "typed");
  assert.match(typed, /^\d{19}$/);
  const sql = "SELECT row_to_json(orders) AS json, ARRAY[id] AS ids FROM orders WHERE id = $1";
  const { rows } = await client.query(sql, [typed]);
  assert.deepEqual(rows, [{ json: { id: typed, note: "typed" }, ids: `{${typed}}` }]);
}

async function asNumbers(client) {
  recipe.readBigintAsNumber(client);
  const { rows } = await client.query("SELECT id, id::text AS text FROM snowflake_batch(1000) id");
  assert.equal(new Set(rows.map((row) => row.id)).size, 1000);
  for (const { id, text } of rows) {
    assert.ok(Number.isSafeInteger(id));
    assert.equal(JSON.stringify(id), text);
  }
}

async function main() {
  const client = new pg.Client();
  await client.connect();
  const cases = { basic: [asText], all: [asText, asSnowflake], js53: [asNumbers] };
  for (const check of cases[process.argv[2]]) {
    await check(client);
  }
  await client.end();
  console.log("checked");
}

main();
