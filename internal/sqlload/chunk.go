package sqlload

import (
	"hash/maphash"
	"sync"

	"github.com/millrace/millrace/flowfile/record"
)

const (
	// chunkBytes is enough to make the pause between two statements negligible.
	chunkBytes = 1 << 20
	// firstChunkBytes is small, because the database has nothing to do until the first chunk is full.
	firstChunkBytes = chunkBytes / 16
)

// A chunk holds fitted rows of one plan until they are sent.
type chunk struct {
	plan    *plan
	numbers []int64
	keys    map[uint64]struct{}
	size    int

	// For PostgreSQL: the rows as COPY takes them, and where each ends.
	data []byte
	ends []int

	// For a BulkSession.
	batch Batch

	// For the others: the arguments, row after row.
	values []any
	arena  record.Arena
}

var chunks = sync.Pool{New: func() any { return &chunk{keys: map[uint64]struct{}{}} }}

func newChunk() *chunk { return chunks.Get().(*chunk) }

func (c *chunk) release() {
	if c.reset(nil); cap(c.data) <= 2*chunkBytes {
		chunks.Put(c)
	}
}

func (c *chunk) reset(p *plan) {
	clear(c.keys)
	clear(c.values)
	c.arena.Reset()
	c.batch = nil
	c.plan, c.size, c.numbers, c.data, c.ends, c.values = p, 0, c.numbers[:0], c.data[:0], c.ends[:0], c.values[:0]
}

func (c *chunk) len() int { return len(c.numbers) }

func (c *chunk) add(row []record.Value, number int64) error {
	if err := c.plan.writer.add(c, row); err != nil {
		return err
	}
	c.numbers = append(c.numbers, number)
	return nil
}

// addKey reports whether the key is new to the chunk.
func (c *chunk) addKey(hash uint64) bool {
	before := len(c.keys)
	c.keys[hash] = struct{}{}
	return len(c.keys) > before
}

var keySeed = maphash.MakeSeed()

// hashKey may give two keys one hash, which only ends a chunk early.
func hashKey(key []record.Value) uint64 {
	var buffer [64]byte
	text := buffer[:0]
	for _, v := range key {
		text = append(v.AppendText(text), 0)
	}
	return maphash.Bytes(keySeed, text)
}
