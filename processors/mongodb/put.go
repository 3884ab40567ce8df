package mongodb

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
)

type putter struct {
	target
	ids                        idSource
	updates, upsert, operators bool
	keys                       flowfile.Value[[]string]
	query                      flowfile.Value[bson.Raw]
	reach                      reach
	charset                    *charset.Charset
}

const (
	matchedAttribute  = "mongo.put.update.match.count"
	modifiedAttribute = "mongo.put.update.modify.count"
	upsertedAttribute = "mongo.put.upsert.id"
)

// Put writes each FlowFile as one document.
var Put = flowfile.Define(flowfile.Spec[putter]{
	Type: nifiPackage + "PutMongo",
	Doc:  "Inserts a FlowFile's JSON into a MongoDB collection as one document, or updates documents with it.",
	Tags: []string{"mongodb", "insert", "update", "upsert"},
	Differences: []string{
		waitsForServer, repeatsDifference,
		"Content after the first document fails the FlowFile; NiFi drops it.",
		"A number that a double would round is stored as a Decimal128.",
		"A document that lacks its Update Query Key fails; NiFi updates some document that lacks it too. A key's value is never read as an operator.",
	},
	Writes: map[string]string{
		matchedAttribute:  "How many documents an update matched.",
		modifiedAttribute: "How many of them it changed.",
		upsertedAttribute: "The _id of the document that an upsert made.",
	},
	Properties: func(c *putter) []*flowfile.Property {
		const mode, update, updateMode = "Mode", "update", "Update Mode"
		return c.writerProperties(
			flowfile.Choice(&c.updates, mode, flowfile.Opt("insert", false), flowfile.Opt(update, true)).Default("insert").Required().Doc("Whether to insert or update."),
			c.ids.property().DependsOn(mode, "insert"),
			flowfile.Bool(&c.upsert, "Upsert").Default("false").DependsOn(mode, update).Doc("Whether to insert a document when none matches."),
			flowfile.PerFile(&c.keys, "Update Query Key", parseKeys).DependsOn(mode, update).Doc("The fields, between commas, whose values in the content find the document."),
			flowfile.PerFile(&c.query, "Update Query", parseDocument).Alias("putmongo-update-query").Syntax("json").DependsOn(mode, update).Doc("A query that finds the document."),
			flowfile.Choice(&c.operators, updateMode, flowfile.Opt("doc", false).Display("With whole document"), flowfile.Opt("operators", true).Display("With operators enabled")).
				Alias("put-mongo-update-mode").Default("doc").DependsOn(mode, update).Doc("Whether the content replaces the document, or holds operators such as $set."),
			reachProperty(&c.reach, "Update Method", "Update", "flowfile-attribute", updateModeAttribute).DependsOn(updateMode, "operators"),
			flowfile.Parsed(&c.charset, "Character Set", charset.Lookup).Default("UTF-8").Required().Doc("The character set of the content."),
		)
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The server confirmed the write."),
		flowfile.Failure.Doc("The content is not one document, or the server refused it."),
	},
	Outside: true,
	Prepare: func(c *putter, setup *flowfile.Setup) error {
		if c.ids.processor = setup.ID; c.updates && c.keys.IsSet() == c.query.IsSet() {
			return errors.New("set either Update Query Key or Update Query")
		}
		return c.prepare(setup)
	},
	Start: func(_ context.Context, c *putter, _ flowfile.Host) error { return c.start() },
	Stop:  (*putter).stop,
	Batch: func(ctx context.Context, c *putter, tx flowfile.Tx) error {
		return writeBatch(ctx, &c.target, tx, bulkOptions{size: math.MaxInt, counts: c.updates}, func(b *bulk, j *job) error {
			w, err := c.plan(j.file)
			if err != nil {
				return err
			}
			return b.add(ctx, j, w)
		}, noteUpdate)
	},
})

func (c *putter) plan(f flowfile.File) (write, error) {
	document, err := readDocument(f, c.charset)
	if err != nil {
		return write{}, err
	}
	if !c.updates {
		ids, err := c.ids.of(f)
		return write{action: insert, document: ids.identify(document)}, err
	}
	w := write{action: replace, document: document, upsert: c.upsert}
	if c.query.IsSet() {
		w.filter, err = c.query.For(f)
	} else {
		err = c.filterByKeys(f, &w)
	}
	if err != nil {
		return w, err
	}
	first, err := w.document.IndexErr(0)
	switch hasOperators := err == nil && strings.HasPrefix(first.Key(), "$"); {
	case hasOperators && !c.operators:
		return w, fmt.Errorf("%s needs the Update Mode \"With operators enabled\"", first.Key())
	case !hasOperators && c.operators:
		return w, errors.New("the content must hold only its keys and operators such as $set")
	case c.operators:
		w.action, err = c.reach.choose(f, updateOne, updateMany)
		return w, err
	}
	return w, nil
}

// filterByKeys also takes out of the document the keys that serve only to find it.
func (c *putter) filterByKeys(f flowfile.File, w *write) error {
	keys, err := c.keys.For(f)
	if err != nil {
		return err
	}
	var conditions [][]byte
	for _, key := range keys {
		value, found := keyValue(w.document, key)
		if !found {
			return fmt.Errorf("the document lacks its key %s", key)
		}
		hex, _ := value.StringValueOK()
		id, err := bson.ObjectIDFromHex(hex)
		spellsID := err == nil && key == idKey && len(keys) == 1
		if spellsID {
			value = bsoncore.Value{Type: bsoncore.TypeObjectID, Data: id[:]}
		}
		if conditions = append(conditions, equals(key, value)); c.operators || spellsID || strings.Contains(key, ".") {
			w.document = without(w.document, key, nil)
		}
	}
	w.filter = bsoncore.BuildDocument(nil, conditions...)
	return nil
}

func noteUpdate(j *job) flowfile.Route {
	if j.counted {
		j.file.Set(matchedAttribute, strconv.FormatInt(j.matched, 10))
		j.file.Set(modifiedAttribute, strconv.FormatInt(j.modified, 10))
	}
	switch id := j.upsertedID.(type) {
	case nil:
	case bson.ObjectID:
		j.file.Set(upsertedAttribute, id.Hex())
	default:
		j.file.Set(upsertedAttribute, fmt.Sprint(id))
	}
	return flowfile.Success.Route()
}
