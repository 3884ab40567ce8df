package lookup

import (
	"context"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/processors/cache"
)

type mapCache struct {
	oneKey
	cache   cache.Client
	charset *charset.Charset
}

// DistributedMapCacheLookupService looks keys up in a map cache.
var DistributedMapCacheLookupService = flowfile.DefineService(flowfile.ServiceSpec[mapCache]{
	Type: "org.apache.nifi.lookup.DistributedMapCacheLookupService",
	Doc:  "Looks a key up in a map cache, such as one that PutDistributedMapCache fills.",
	Tags: []string{"lookup", "cache", "map"},
	Properties: func(c *mapCache) []*flowfile.Property {
		return []*flowfile.Property{
			cache.Property(&c.cache, "Distributed Cache Service").Alias("distributed-map-cache-service").Required().Doc("The cache."),
			flowfile.Parsed(&c.charset, "Character Encoding", charset.Lookup).Alias("character-encoding").Default("UTF-8").Required().Doc("The encoding of its keys and values."),
		}
	},
})

func (*mapCache) FindsText() {}

func (c *mapCache) Begin(ctx context.Context, tx flowfile.Tx, _ flowfile.File) (*Session, error) {
	return &Session{Remote: true, Find: func(coordinates []Coordinate) (record.Value, error) {
		key, err := c.charset.Encode(keyOf(coordinates).AppendText(nil))
		if err != nil {
			return record.Null(), err
		}
		entries, err := cache.Read(ctx, tx, c.cache, string(key))
		if err != nil {
			return record.Null(), record.IOError(err)
		} else if entries[0].Value == "" {
			return record.Null(), entries[0].Fault
		}
		text, err := c.charset.Decode([]byte(entries[0].Value))
		return record.StringBytes(text), err
	}}, nil
}
