// Package sqlserver lets the SQL processors reach Microsoft SQL Server.
package sqlserver

import (
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/database"
)

const kind = "SQL Server"

// Components returns the driver for jdbc:sqlserver: and jdbc:jtds:sqlserver:, which the connection pools of package sql use.
func Components() []*flowfile.Component { return []*flowfile.Component{flowfile.Extend(newDriver())} }

func newDriver() *database.Driver {
	return &database.Driver{
		Kind: kind, Schemes: []string{"sqlserver", "jtds"}, Configure: database.WithoutKerberos(configure),
		Dialect: transactSQL{}, Literal: literal, Quirks: database.Quirks{Merges: true, TransactSQL: true},
	}
}
