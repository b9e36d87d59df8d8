package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"shop"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func succeed(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func equal[T comparable](actual, expected T) {
	if actual != expected {
		log.Panicf("%v is not %v", actual, expected)
	}
}

// checkOrder finds an order by its key, and compares its JSON with the server's digits.
func checkOrder(db *pgx.Conn, order shop.Order) {
	equal(order.ID > 1<<60, true)
	var found, decoded shop.Order
	var digits string
	row := db.QueryRow(ctx, "SELECT id, id::text, note FROM orders WHERE id = $1", order.ID)
	succeed(row.Scan(&found.ID, &digits, &found.Note))
	equal(found, order)
	encoded := must(json.Marshal(order))
	equal(string(encoded), fmt.Sprintf(`{"id":%q,"note":%q}`, digits, order.Note))
	succeed(json.Unmarshal(encoded, &decoded))
	equal(decoded, order)
}

func checkInserts(db *pgx.Conn) {
	must(db.Exec(ctx, "TRUNCATE orders"))
	checkOrder(db, must(shop.AddOrder(ctx, db, "single")))
	succeed(shop.CopyOrders(ctx, db, slices.Repeat([]string{"copied"}, 100)))
	rows := must(db.Query(ctx, "SELECT id, note FROM orders WHERE note = 'copied'"))
	copied := must(pgx.CollectRows(rows, pgx.RowToStructByPos[shop.Order]))
	equal(len(copied), 100)
	for _, order := range copied {
		checkOrder(db, order)
	}
}

func checkKeysFirst(db *pgx.Conn) {
	equal(len(must(shop.CopyOrdersWithKeys(ctx, db, nil))), 0)
	var notes []string
	for n := range 100 {
		notes = append(notes, strconv.Itoa(n))
	}
	keys := must(shop.CopyOrdersWithKeys(ctx, db, notes))
	for n, note := range notes {
		checkOrder(db, shop.Order{ID: keys[n], Note: note})
	}
}

// checkTypeSnowflake shows that the type works as an int64, and is a string if no Go type is asked for.
func checkTypeSnowflake() {
	db := must(pgx.Connect(ctx, ""))
	must(db.Exec(ctx, "ALTER TABLE orders ALTER id TYPE snowflake"))
	checkInserts(db)
	checkKeysFirst(db)
	var untyped any
	succeed(db.QueryRow(ctx, "SELECT max(id) FROM orders").Scan(&untyped))
	equal(fmt.Sprintf("%T", untyped), "string")
}

func main() {
	db := must(pgx.Connect(ctx, ""))
	succeed(shop.CreateTable(ctx, db))
	checkInserts(db)
	checkKeysFirst(db)
	if os.Args[1] == "all" {
		checkTypeSnowflake()
	}
	fmt.Println("checked")
}
