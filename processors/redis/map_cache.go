package redis

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/processors/cache"
)

// The two cache clients differ in NiFi, and are the same here.
var (
	MapCacheClientService = defineCache("RedisDistributedMapCacheClientService", "Keeps a map cache in Redis, where other programs can share it.",
		"It also works with a Redis cluster.")
	SimpleMapCacheClientService = defineCache("SimpleRedisDistributedMapCacheClientService", "Keeps a map cache in Redis, as RedisDistributedMapCacheClientService does.",
		"Wait and Notify can use it too.")
)

func defineCache(name, doc, difference string) *flowfile.Component {
	return flowfile.DefineService(flowfile.ServiceSpec[mapCache]{
		Type: "org.apache.nifi.redis.service." + name, Doc: doc,
		Tags: []string{"redis", "cache", "map", "client", "distributed"},
		Differences: []string{
			difference,
			"A change that must not be repeated after a crash leaves a receipt, a key with " + receiptPrefix + " in its name, until its FlowFile is on disk. This needs the command EVAL.",
			"While Redis is out of reach, FlowFiles stay queued and are tried again; NiFi sends them to failure.",
		},
		Properties: func(c *mapCache) []*flowfile.Property {
			return []*flowfile.Property{
				poolProperty(&c.pool),
				flowfile.Duration(&c.life, "TTL").Alias("redis-cache-ttl").Default("0 secs").Required().Doc("How long an entry lasts after it was last written. 0 is for ever."),
			}
		},
		Stop:    (*mapCache).sweep,
		Outside: true,
	})
}

type mapCache struct {
	pool ConnectionPool
	life time.Duration

	sweeping, listing sync.Mutex
	spent             []cache.Place
}

var _ cache.Remote = (*mapCache)(nil)

const (
	receiptPrefix = "millrace:receipt:"
	// receiptLife is how long Millrace may stay down after a crash, and removes the receipts that a crash orphans.
	receiptLife = 30 * 24 * time.Hour
	sweepAfter  = 200 * time.Millisecond
)

// Topic implements cache.Remote.
func (c *mapCache) Topic(key string) string { return c.pool.URI() + " " + strconv.Quote(key) }

func (c *mapCache) keyOf(place cache.Place) string {
	if place.Receipt == "" {
		return place.Key
	}
	return c.pool.Beside(place.Key) + receiptPrefix + place.Receipt
}

func (c *mapCache) each(name string, places []cache.Place) []Command {
	commands := make([]Command, len(places))
	for i, place := range places {
		key := c.keyOf(place)
		commands[i] = Command{key, name, []any{key}}
	}
	return commands
}

// Read implements cache.Remote.
func (c *mapCache) Read(ctx context.Context, places []cache.Place) ([]cache.Entry, error) {
	replies, err := c.pool.Do(ctx, c.each("GET", places))
	entries := make([]cache.Entry, len(replies))
	for i, reply := range replies {
		switch reply := reply.(type) {
		case []byte:
			entries[i] = cache.Entry{Value: string(reply), Found: true}
		case error:
			entries[i].Fault = fmt.Errorf("the key %q: %w", places[i].Key, reply)
		}
	}
	return entries, err
}

// swap changes the first key if it is as expected, and stores the other keys as receipts. The arguments are: whether
// the key is expected to exist, its expected value, whether it is to exist, its next value, its life, the receipts'
// life, and then each receipt's value.
const swap = `if redis.call('GET',KEYS[1])~=(ARGV[1]=='1' and ARGV[2]) then return 0 end
for i=2,#KEYS do redis.call('SET',KEYS[i],ARGV[i+5],'PX',ARGV[6]) end
if ARGV[3]=='0' then redis.call('DEL',KEYS[1])
elseif ARGV[5]=='0' then redis.call('SET',KEYS[1],ARGV[4])
else redis.call('SET',KEYS[1],ARGV[4],'PX',ARGV[5]) end
return 1`

// Write implements cache.Remote.
func (c *mapCache) Write(ctx context.Context, changes []cache.Change) ([]bool, error) {
	commands := make([]Command, len(changes))
	for i, change := range changes {
		commands[i] = c.command(change)
	}
	replies, err := c.pool.Do(ctx, commands)
	made := make([]bool, len(replies))
	for i, reply := range replies {
		made[i] = changes[i].Expected == nil || reply == int64(1)
	}
	return made, err
}

func (c *mapCache) command(change cache.Change) Command {
	key, life := change.Key, (c.life + time.Millisecond - 1).Milliseconds()
	switch {
	case change.Expected != nil:
	case !change.Next.Found:
		return Command{key, "DEL", []any{key}}
	case life == 0:
		return Command{key, "SET", []any{key, change.Next.Value}}
	default:
		return Command{key, "SET", []any{key, change.Next.Value, "PX", life}}
	}
	keys := []any{swap, 1 + len(change.Receipts), key}
	values := []any{change.Expected.Found, change.Expected.Value, change.Next.Found, change.Next.Value, life, receiptLife.Milliseconds()}
	for receipt, outcome := range change.Receipts {
		keys, values = append(keys, c.keyOf(cache.Place{Key: key, Receipt: receipt})), append(values, outcome)
	}
	return Command{key, "EVAL", append(keys, values...)}
}

// Forget implements cache.Remote.
func (c *mapCache) Forget(receipts []cache.Place) {
	c.listing.Lock()
	defer c.listing.Unlock()
	if len(c.spent) == 0 {
		time.AfterFunc(sweepAfter, c.sweep)
	}
	c.spent = append(c.spent, receipts...)
}

func (c *mapCache) sweep() {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	c.listing.Lock()
	spent := c.spent
	c.spent = nil
	c.listing.Unlock()
	_, _ = c.pool.Do(context.Background(), c.each("DEL", spent)) // those that stay expire
}
