package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"shop/store"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func equal[T any](actual, expected T) {
	if !reflect.DeepEqual(actual, expected) {
		log.Panicf("%v is not %v", actual, expected)
	}
}

func main() {
	queries := store.New(must(pgx.Connect(ctx, "")))
	var orders []store.Order
	var times []pgtype.Timestamptz
	for _, note := range []string{"first", "second", "third"} {
		added := must(queries.AddOrder(ctx, note))
		equal(added.ID > 1<<60, true)
		equal(time.Since(added.CreatedAt.Time).Abs() < time.Hour, true)
		orders = append(orders, store.Order{ID: added.ID, Note: note})
		times = append(times, added.CreatedAt)
		// The next order must be from a later millisecond.
		time.Sleep(5 * time.Millisecond)
	}

	equal(must(queries.OrdersSince(ctx, times[1])), orders[1:])
	between := store.OrdersBetweenParams{Since: times[1], Until: times[2]}
	equal(must(queries.OrdersBetween(ctx, between)), orders[1:2])
	equal(string(must(json.Marshal(orders[0]))), fmt.Sprintf(`{"id":"%d","note":"first"}`, orders[0].ID))
	fmt.Println("checked")
}
