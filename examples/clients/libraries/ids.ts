// Prints the fields of the ID in the argument, and then a new ID with worker ID 1000.
import { Snowflake } from "@sapphire/snowflake";

const ids = new Snowflake(1288834974657n);
ids.workerId = 1000 >> 5;
ids.processId = 1000 & 31;
const read = ids.deconstruct(process.argv[2]);

console.log(`${read.timestamp} ${read.workerId * 32n + read.processId} ${read.increment}`);
console.log(`${ids.generate()}`);
