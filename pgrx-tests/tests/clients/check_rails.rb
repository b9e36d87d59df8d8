require "active_support/json"
require "with_rails"

def check(actual, expected)
  raise "#{actual.inspect} is not #{expected.inspect}" unless actual == expected
end

def connect(database)
  ActiveRecord::Base.establish_connection(adapter: "postgresql", database: database)
  Order.reset_column_information
  ActiveRecord::Base.connection
end

def check_orders(kind)
  order = Order.create!(note: "single")
  check [order.id.class, order.id.to_i > 2**60], [kind, true]
  check Order.find(order.id).note, "single"
  check JSON.parse(order.to_json)["id"], order.id.to_s
  ids = Order.insert_all!([{ note: "bulk" }] * 100).rows.flatten
  check Order.where(id: ids, note: "bulk").count, 100
end

def dump_schema
  File.open("schema.rb", "w") { |file| ActiveRecord::SchemaDumper.dump(ActiveRecord::Base.connection, file) }
  File.read("schema.rb")
end

def check_structure(copy, kind)
  tasks = ActiveRecord::Tasks::DatabaseTasks
  connect("postgres").create_database(copy)
  tasks.structure_dump({ adapter: "postgresql", database: "postgres" }, "structure.sql")
  tasks.structure_load({ adapter: "postgresql", database: copy }, "structure.sql")
  connect(copy)
  check_orders(kind)
end

ActiveRecord::Migration.verbose = false
connect("postgres")
EnableSnowflakeId.migrate(:up) if ARGV == ["all"]
CreateOrders.migrate(:up)
check_orders(Integer)

if ARGV == ["all"]
  schema = dump_schema
  connect("postgres").create_database("from_schema")
  connect("from_schema")
  load "./schema.rb"
  check_orders(Integer)
  check dump_schema, schema
  check_structure("from_structure", Integer)

  connect("postgres").change_column(:orders, :id, :snowflake)
  check_structure("typed", String)
  check dump_schema.include?("Unknown type 'snowflake'"), true
end

puts "checked"
