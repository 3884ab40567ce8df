// Package hive lets the connection pools reach Hive, Spark's Thrift server and Impala, which share HiveServer2's protocol.
package hive

import (
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/database"
)

// Components returns the drivers for jdbc:hive2 and jdbc:impala URLs.
func Components() []*flowfile.Component {
	return []*flowfile.Component{flowfile.Extend(hiveDriver), flowfile.Extend(impalaDriver)}
}

var (
	hiveDriver   = driver("Hive", "hive2", settings{port: "10000", authentication: password, service: "hive"})
	impalaDriver = driver("Impala", "impala", settings{port: "21050", authentication: none, service: "impala"})
)

func driver(kind database.Kind, scheme string, defaults settings) *database.Driver {
	return &database.Driver{
		Kind: kind, Schemes: []string{scheme}, Dialect: hiveDialect{string(kind)}, Literal: literal, NoTransactions: true,
		Quirks: database.Quirks{NullsLast: true, KeepsRepeats: true},
		Configure: func(address string, login database.Login) (database.Endpoint, error) {
			s := defaults
			err := s.parse(address, login)
			return database.Endpoint{Target: s.target(), Dial: s.open}, err
		},
	}
}
