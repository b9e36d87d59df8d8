// Package shop shows snowflake keys with pgx.
package shop

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Order has its key as a string in JSON, because JavaScript would round a number.
type Order struct {
	ID   int64  `json:"id,string"`
	Note string `json:"note"`
}

// CreateTable creates the table of orders.
func CreateTable(ctx context.Context, db *pgx.Conn) error {
	_, err := db.Exec(ctx, "CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text)")
	return err
}

// AddOrder inserts one order, and returns it with its key.
func AddOrder(ctx context.Context, db *pgx.Conn, note string) (Order, error) {
	order := Order{Note: note}
	err := db.QueryRow(ctx, "INSERT INTO orders (note) VALUES ($1) RETURNING id", note).Scan(&order.ID)
	return order, err
}

// CopyOrders inserts many orders. The column's default generates their keys.
func CopyOrders(ctx context.Context, db *pgx.Conn, notes []string) error {
	source := pgx.CopyFromSlice(len(notes), func(n int) ([]any, error) {
		return []any{notes[n]}, nil
	})
	_, err := db.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"note"}, source)
	return err
}

// CopyOrdersWithKeys gets the keys first, in the transaction that stores them.
func CopyOrdersWithKeys(ctx context.Context, db *pgx.Conn, notes []string) ([]int64, error) {
	var keys []int64
	err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, "SELECT snowflake_batch($1)", len(notes))
		if err != nil {
			return err
		}
		if keys, err = pgx.CollectRows(rows, pgx.RowTo[int64]); err != nil {
			return err
		}
		source := pgx.CopyFromSlice(len(notes), func(n int) ([]any, error) {
			return []any{keys[n], notes[n]}, nil
		})
		_, err = tx.CopyFrom(ctx, pgx.Identifier{"orders"}, []string{"id", "note"}, source)
		return err
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}
