// Package shop shows snowflake keys with GORM.
package shop

import "gorm.io/gorm"

// Order has its key as a string in JSON, because JavaScript would round a number.
type Order struct {
	ID   int64  `gorm:"primaryKey;autoIncrement:false;default:snowflake_next()" json:"id,string"`
	Note string `json:"note"`
}

// AddOrders inserts orders in one statement, and returns them with their keys.
func AddOrders(db *gorm.DB, notes ...string) ([]Order, error) {
	orders := make([]Order, len(notes))
	for n, note := range notes {
		orders[n].Note = note
	}
	err := db.Create(&orders).Error
	return orders, err
}
