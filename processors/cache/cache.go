// Package cache is NiFi's map cache, kept in the engine's state so that it commits together with FlowFiles.
// Its processors also work with a [Remote] cache.
package cache

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

// Components returns the family's processors and services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{
		DetectDuplicate, FetchDistributedMapCache, MapCacheClientService, MapCacheServer, Notify, PutDistributedMapCache,
		SetCacheClientService, SetCacheServer, Wait,
	}
}

// Client is a [Service] or a [Remote], for a processor that can use either. [Property] binds one.
type Client any

// Property names a cache of either kind.
func Property(field *Client, key string) *flowfile.Property {
	return flowfile.ServiceWhere(field, key, func(client Client) bool {
		_, local := client.(Service)
		return local || isRemote(client)
	})
}

func isRemote(client Client) bool {
	_, remote := client.(Remote)
	return remote
}

func topicOf(tx flowfile.Tx, client Client, key string) string {
	if remote, ok := client.(Remote); ok {
		return remote.Topic(key)
	}
	return client.(Service).In(tx).Topic(key)
}

// Service is a cache that commits together with FlowFiles. A processor asks for it with flowfile.Service.
type Service interface {
	// In returns the cache as a transaction sees it. From its first use until the transaction ends, other
	// transactions wait for the cache, so a read followed by a write is atomic.
	In(tx flowfile.Tx) Map
}

// Map is a cache inside one transaction. Keys and values are any bytes.
type Map interface {
	Get(key string) (value string, found bool)
	Put(key, value string)
	Remove(key string)
	// Topic names an entry for [flowfile.Tx.Wake]. It holds no zero byte.
	Topic(key string) string
}

// SetService is Service for a cache of members without values.
type SetService interface {
	SetIn(tx flowfile.Tx) Set
}

func serviceProperty(field *Client) *flowfile.Property {
	return Property(field, "Distributed Cache Service").Alias("distributed-cache-service").Required().Doc("The cache.")
}

// keyFor evaluates a property that must not come out blank.
func keyFor(property *flowfile.Value[string], f flowfile.File) (string, error) {
	key, err := property.For(f)
	if err == nil && strings.TrimSpace(key) == "" {
		err = fmt.Errorf("the identifier %s is empty for this FlowFile", property.Text())
	}
	return key, err
}

func failLater(tx flowfile.Tx, f flowfile.File, why error) flowfile.Route {
	tx.Penalize(f)
	return flowfile.Failure.Because(why.Error())
}
