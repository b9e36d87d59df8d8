// Snowflake keys with node-postgres. A JavaScript number holds 53 bits, and an ID has up to 63.

const pg = require("pg");

// A bigint column arrives as a string. Leave it one.
async function addOrder(client, note) {
  const result = await client.query("INSERT INTO orders (note) VALUES ($1) RETURNING id", [note]);
  return result.rows[0].id;
}

// In JSON that PostgreSQL builds, a bigint is a number, which JavaScript rounds. Cast it to text.
async function orderAsJson(client, id) {
  const sql = "SELECT json_build_object('id', id::text, 'note', note) AS json FROM orders WHERE id = $1";
  return (await client.query(sql, [id])).rows[0].json;
}

// Only under the js53 layout, and only if no other bigint column goes above 2^53.
function readBigintAsNumber(client) {
  client.setTypeParser(pg.types.builtins.INT8, Number);
}

module.exports = { addOrder, orderAsJson, readBigintAsNumber };
