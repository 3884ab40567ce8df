// Package redis keeps map caches and hashes in Redis.
package redis

import (
	"context"

	"github.com/millrace/millrace/flowfile"
)

// Components returns the family's processors and services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{ConnectionPoolService, MapCacheClientService, PutHashRecord, SimpleMapCacheClientService}
}

// ConnectionPool is the service that a Redis Connection Pool property names.
type ConnectionPool interface {
	// Do sends commands together, those for one key in order, and returns their replies. A reply is an error only when
	// its key holds another kind of value. After an error of Do's own, any of the commands may have been carried out.
	Do(ctx context.Context, commands []Command) ([]any, error)
	// Beside returns a prefix for keys that one command may use together with key.
	Beside(key string) string
	// URI names the server, without secrets.
	URI() string
}

// Command is a request about a key, which is also among its arguments.
type Command struct {
	Key, Name string
	Arguments []any
}

func poolProperty(field *ConnectionPool) *flowfile.Property {
	return flowfile.Service(field, "Redis Connection Pool").Alias("redis-connection-pool").Required().Doc("The way to Redis.")
}
