# Snowflake keys with Active Record.

require "active_record"

class EnableSnowflakeId < ActiveRecord::Migration[6.1]
  def change
    enable_extension "snowflake_id"
  end
end

class CreateOrders < ActiveRecord::Migration[6.1]
  def change
    create_table :orders, id: :bigint, default: -> { "snowflake_next()" } do |t|
      t.text :note
    end
  end
end

class Order < ActiveRecord::Base
  # JavaScript would round a number.
  def as_json(options = nil)
    super.merge("id" => id.to_s)
  end
end
