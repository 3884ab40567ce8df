// Package mongodb reads and writes MongoDB collections.
package mongodb

import (
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
)

// Components returns the family's processors and its service.
func Components() []*flowfile.Component {
	return []*flowfile.Component{ControllerService, Get, GetRecord, RunAggregation, Put, PutRecord, Delete}
}

const (
	nifiPackage = "org.apache.nifi.processors.mongodb."

	waitsForServer = "While the server is out of reach or refuses the user, FlowFiles stay queued and are tried again; NiFi sends them to failure."
)

func charsetProperty(field *flowfile.Value[*charset.Charset]) *flowfile.Property {
	return flowfile.PerFile(field, "Character Set", charset.Lookup).Alias("mongo-charset").Default("UTF-8").Required().Doc("The character set of the JSON.")
}
