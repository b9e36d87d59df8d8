import { defineConfig } from "drizzle-kit";

export default defineConfig({
  dialect: "postgresql",
  schema: "schema.ts",
  dbCredentials: { url: process.env.DATABASE_URL! },
  // Without this filter, `push` tries to drop the extension's view.
  tablesFilter: ["!snowflake_status"],
});
