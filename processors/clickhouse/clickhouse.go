// Package clickhouse lets the SQL processors reach ClickHouse, through its HTTP interface and the format RowBinary.
package clickhouse

import (
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/database"
)

const kind = "ClickHouse"

// Components returns the driver for jdbc:clickhouse: and jdbc:ch:, which the connection pools of package sql use.
func Components() []*flowfile.Component { return []*flowfile.Component{flowfile.Extend(driver())} }

func driver() *database.Driver {
	return &database.Driver{
		Kind: kind, Schemes: []string{"clickhouse", "ch"}, Configure: database.WithoutKerberos(configure),
		Dialect: clickHouse{}, Literal: literal, NoTransactions: true, Quirks: database.Quirks{NullsLast: true, InsertOnly: true},
	}
}
