package mongodb

import (
	"crypto/sha256"
	"encoding/binary"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/millrace/millrace/flowfile"
)

// idSource says how a processor makes the _id of a document that has none.
type idSource struct {
	repeatable bool
	processor  string
}

const repeatsDifference = "A document without an _id gets one that is the same on every attempt, and one that is already stored, " +
	"byte for byte, counts as written. So a crash doubles no insert; NiFi doubles it, or fails it as a duplicate."

func (s *idSource) property() *flowfile.Property {
	return flowfile.Bool(&s.repeatable, "Repeatable IDs").Default("true").
		Doc("Whether a missing _id follows from the FlowFile, so that a repeated attempt inserts nothing twice. Otherwise it follows from the clock.")
}

// ids hands out the ObjectIds of one FlowFile: its time, then a counter that starts at its hash.
type ids struct {
	repeatable bool
	seconds    uint32
	counter    uint64
}

// The content is hashed too, because a FlowFile in a loop keeps its UUID.
func (s *idSource) of(f flowfile.File) (*ids, error) {
	if !s.repeatable {
		return &ids{}, nil
	}
	hash := sha256.New()
	hash.Write([]byte(f.UUID() + s.processor))
	err := flowfile.CopyTo(hash, f)
	return &ids{true, uint32(f.EntryTime().Unix()), binary.BigEndian.Uint64(hash.Sum(nil)) >> 1}, err
}

// identify returns a copy of the document as the server will store it, with an _id at its front.
func (i *ids) identify(document bson.Raw) bson.Raw {
	if own, err := bsoncore.Document(document).LookupErr(idKey); err == nil {
		return without(document, idKey, bsoncore.AppendValueElement(nil, idKey, own))
	}
	var id bson.ObjectID
	if i.counter++; i.repeatable {
		binary.BigEndian.PutUint32(id[:], i.seconds)
		binary.BigEndian.PutUint64(id[4:], i.counter)
	} else {
		id = bson.NewObjectID()
	}
	return without(document, idKey, bsoncore.AppendObjectIDElement(nil, idKey, id))
}
