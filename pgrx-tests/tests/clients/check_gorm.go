package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"shop"
)

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func succeed(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func fail(err error, text string) {
	if err == nil || !strings.Contains(err.Error(), text) {
		log.Panicf("the error is %v, and not %q", err, text)
	}
}

func equal[T comparable](actual, expected T) {
	if actual != expected {
		log.Panicf("%v is not %v", actual, expected)
	}
}

func connect() *gorm.DB {
	return must(gorm.Open(postgres.Open(""), &gorm.Config{Logger: logger.Discard}))
}

// describe returns the type and the default of a column.
func describe(db *gorm.DB, table, column string) (description string) {
	succeed(db.Raw(`SELECT concat_ws(' ', udt_name, column_default) FROM information_schema.columns
		WHERE table_name = ? AND column_name = ?`, table, column).Scan(&description).Error)
	return description
}

func checkRecipe(db *gorm.DB, keyType string) {
	for range 2 {
		succeed(db.AutoMigrate(&shop.Order{}))
		equal(describe(db, "orders", "id"), keyType+" snowflake_next()")
	}
	single := shop.Order{Note: "single"}
	succeed(db.Create(&single).Error)
	for _, order := range append(must(shop.AddOrders(db, "a", "b", "c")), single) {
		equal(order.ID > 1<<60, true)
		var found shop.Order
		succeed(db.First(&found, order.ID).Error)
		equal(found, order)
		equal(string(must(json.Marshal(order))), fmt.Sprintf(`{"id":"%d","note":%q}`, order.ID, order.Note))
	}
}

// checkForeignKey shows that a column which refers to the key gets its type, and not its default.
func checkForeignKey(db *gorm.DB) {
	type Item struct {
		ID      int64 `gorm:"primaryKey;autoIncrement:false;default:snowflake_next()"`
		OrderID int64
		Order   shop.Order
	}
	succeed(db.AutoMigrate(&Item{}))
	item := Item{Order: shop.Order{Note: "with an item"}}
	succeed(db.Create(&item).Error)
	var found Item
	succeed(db.Preload("Order").First(&found, item.ID).Error)
	equal(found, item)
	equal(found.OrderID > 1<<60, true)
	equal(describe(db, "items", "order_id"), "int8")
	succeed(db.Migrator().DropTable(&Item{}))
}

// checkHalfOfTheTag shows that the recipe needs both of its options.
func checkHalfOfTheTag(db *gorm.DB) {
	type OnlyDefault struct {
		ID int64 `gorm:"primaryKey;default:snowflake_next()"`
	}
	fail(db.AutoMigrate(&OnlyDefault{}), "multiple default values")

	type NoDefault struct {
		ID   int64 `gorm:"primaryKey;autoIncrement:false"`
		Note string
	}
	succeed(db.Exec("CREATE TABLE no_defaults (LIKE orders INCLUDING ALL)").Error)
	succeed(db.Create(&NoDefault{}).Error)
	var stored NoDefault
	succeed(db.Take(&stored).Error)
	equal(stored.ID, 0)
}

// checkUntaggedModel shows that gorm.Model gets a sequence in a new table, but keeps our default where it finds it.
func checkUntaggedModel(db *gorm.DB) {
	type Customer struct{ gorm.Model }
	succeed(db.AutoMigrate(&Customer{}))
	equal(describe(db, "customers", "id"), "int8 nextval('customers_id_seq'::regclass)")

	succeed(db.Exec("SELECT snowflake_adopt('customers')").Error)
	succeed(db.AutoMigrate(&Customer{}))
	equal(describe(db, "customers", "id"), "int8 snowflake_next()")
	var customer Customer
	succeed(db.Create(&customer).Error)
	equal(customer.ID > 1<<60, true)
}

func main() {
	db := connect()
	checkRecipe(db, "int8")
	checkForeignKey(db)
	checkHalfOfTheTag(db)
	checkUntaggedModel(db)
	if os.Args[1] == "all" {
		succeed(db.Exec("ALTER TABLE orders ALTER id TYPE snowflake").Error)
		checkRecipe(connect(), "snowflake")
	}
	fmt.Println("checked")
}
