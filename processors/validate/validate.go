// Package validate holds the processors that check content against a schema and route it by the result.
package validate

import "github.com/millrace/millrace/flowfile"

// Components returns the family's processors and services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{CSV, JSON, JSONSchemaRegistry}
}

var (
	valid   = flowfile.Relationship{Name: "valid"}
	invalid = flowfile.Relationship{Name: "invalid"}
)
