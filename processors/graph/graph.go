// Package graph runs Cypher queries on Neo4j.
package graph

import "github.com/millrace/millrace/flowfile"

// Components returns the family's processors and its service.
func Components() []*flowfile.Component {
	return []*flowfile.Component{CypherClientService, ExecuteQuery, ExecuteQueryRecord}
}

const (
	errorAttribute = "graph.error.message"

	waitsForServer = "While the server is out of reach or refuses the password, FlowFiles stay queued and are tried again; NiFi sends them to failure."
)

func clientProperty(field *ClientService, oldKey string) *flowfile.Property {
	return flowfile.Service(field, "Client Service").Alias(oldKey).Required().Doc("The connection to the graph database.")
}
