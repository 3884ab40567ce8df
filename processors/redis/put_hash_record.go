package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/recordio"
	"github.com/millrace/millrace/internal/recordpath"
)

type putHash struct {
	reader    record.ReaderFactory
	pool      ConnectionPool
	key, data *recordpath.Path
	charset   flowfile.Value[*charset.Charset]
}

const countAttribute = "redis.success.record.count"

// PutHashRecord stores records as hashes.
var PutHashRecord = flowfile.Define(flowfile.Spec[putHash]{
	Type: "org.apache.nifi.redis.processor.PutRedisHashRecord",
	Doc:  "Stores each record's fields in a Redis hash, whose key comes from the record. A null leaves its field as it was.",
	Tags: []string{"redis", "hash", "record", "put"},
	Differences: []string{
		"While Redis is out of reach, FlowFiles stay queued and are tried again; NiFi sends them to failure.",
		"Nested values are stored as JSON, and binary ones as they are.",
	},
	Writes: map[string]string{countAttribute: "How many records were stored."},
	Properties: func(c *putHash) []*flowfile.Property {
		return []*flowfile.Property{
			recordio.ReaderProperty(&c.reader), poolProperty(&c.pool),
			flowfile.Parsed(&c.key, "Hash Value Record Path", recordpath.Compile).Alias("hash-value-record-path").Required().Doc("Selects the one value that is the hash's key."),
			flowfile.Parsed(&c.data, "Data Record Path", recordpath.Compile).Alias("data-record-path").Default("/").Required().Doc("Selects the records whose fields are stored."),
			flowfile.PerFile(&c.charset, "Character Set", charset.Lookup).Alias("charset").Default("UTF-8").Required().Doc("The encoding of keys, names and values."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("Every record was stored."),
		flowfile.Failure.Doc("A record could not be read, has no key, or has a key that is not a hash. Others may have been stored."),
	},
	Effect: true,
	Each: func(ctx context.Context, c *putHash, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		stored, err := c.put(ctx, f)
		if f.Set(countAttribute, strconv.Itoa(stored)); err != nil {
			if record.IsIOError(err) {
				tx.Yield()
			}
			return recordio.Fail(ctx, err)
		}
		tx.Report(f, flowfile.Sent, c.pool.URI())
		return flowfile.Success.Route(), nil
	},
})

func (c *putHash) put(ctx context.Context, f flowfile.File) (stored int, err error) {
	encoding, err := c.charset.For(f)
	if err != nil {
		return 0, err
	}
	reader, err := c.reader.NewReader(f)
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	e, number := recordpath.NewEvaluator(), 0
	defer e.Release()
	err = recordio.Each(ctx, reader, f.Size(), false, func(batch *record.Batch) (fault error) {
		var commands []Command
		for i := 0; i < batch.Len() && fault == nil; i++ {
			e.ResetRow(batch, i)
			more, err := c.commands(e, encoding)
			if number++; err != nil {
				fault = fmt.Errorf("record %d: %w", number, err)
			}
			commands = append(commands, more...)
		}
		replies, err := c.pool.Do(ctx, commands)
		if err != nil {
			return record.IOError(err)
		}
		for i, reply := range replies {
			if refusal, refused := reply.(error); !refused {
				stored++
			} else if fault == nil {
				fault = fmt.Errorf("the key %q: %w", commands[i].Key, refusal)
			}
		}
		return fault
	})
	return stored, err
}

// commands store the record that e is at.
func (c *putHash) commands(e *recordpath.Evaluator, encoding *charset.Charset) (commands []Command, err error) {
	keys, err := e.Select(c.key)
	if err != nil {
		return nil, err
	} else if len(keys) != 1 || keys[0].Value.IsNull() {
		return nil, fmt.Errorf("%s must select one value that is not null", c.key)
	}
	key, err := encode(keys[0].Value, encoding)
	if err != nil {
		return nil, err
	}
	selected, err := e.Select(c.data)
	if err != nil {
		return nil, err
	} else if len(selected) == 0 {
		return nil, fmt.Errorf("%s selects nothing", c.data)
	}
	for _, data := range selected {
		if data.Value.Kind() != record.KindRecord {
			return nil, fmt.Errorf("%s selects something other than a record", c.data)
		}
		arguments := []any{key}
		for name, value := range data.Value.Members() {
			if value.IsNull() {
				continue
			}
			field, fieldErr := encode(record.String(name), encoding)
			text, textErr := encode(value, encoding)
			if err := errors.Join(fieldErr, textErr); err != nil {
				return nil, fmt.Errorf("the field %s: %w", name, err)
			}
			arguments = append(arguments, field, text)
		}
		if len(arguments) > 1 {
			commands = append(commands, Command{key, "HSET", arguments})
		}
	}
	return commands, nil
}

func encode(v record.Value, encoding *charset.Charset) (string, error) {
	if v.Kind() == record.KindBytes {
		return string(v.Bytes()), nil
	}
	spell := v.AppendText
	if v.Kind().IsNested() {
		spell = v.AppendJSON
	}
	encoded, err := encoding.Encode(spell(nil))
	return string(encoded), err
}
