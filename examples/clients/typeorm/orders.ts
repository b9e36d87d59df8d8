// Snowflake keys with TypeORM.

import { Column, DataSource, Entity, PrimaryColumn } from "typeorm";

@Entity("orders")
export class Order {
  @PrimaryColumn({ type: "bigint", default: () => "snowflake_next()" })
  id!: string;

  @Column({ type: "text" })
  note!: string;
}

export const dataSource = new DataSource({
  type: "postgres",
  url: process.env.DATABASE_URL,
  entities: [Order],
});
