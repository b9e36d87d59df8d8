// Snowflake keys with Prisma Client.

import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "./generated/client";

export const prisma = new PrismaClient({
  adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }),
});

export function toJson(value: unknown): string {
  return JSON.stringify(value, (_, field) => (typeof field === "bigint" ? field.toString() : field));
}

export function findOrder(id: string) {
  return prisma.order.findUnique({ where: { id: BigInt(id) } });
}
