package mongodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
)

// send makes one request and settles at least one write, unless it returns an error.
func (b *bulk) send(ctx context.Context, n namespace, writes []*write) error {
	if !b.counts || len(writes) == 1 || !b.concern.Acknowledged() {
		return b.sendToCollection(ctx, n, writes)
	}
	switch each, err := b.target.connection().reportsEachWrite(ctx); {
	case err != nil:
		return outage{err}
	case each:
		return b.sendCounting(ctx, n, writes)
	}
	for i := range writes {
		if err := b.settle(ctx, n, []*write{writes[i]}); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulk) sendToCollection(ctx context.Context, n namespace, writes []*write) error {
	models := make([]mongo.WriteModel, len(writes))
	for i, w := range writes {
		models[i] = w.model()
	}
	// Two updates of one key must keep their order, which the driver's unordered mode does not promise.
	ordered := b.ordered || writes[0].action != insert
	settings := options.BulkWrite().SetOrdered(ordered)
	if b.bypassValidation {
		settings.SetBypassDocumentValidation(true)
	}
	collection := b.target.open(n).Clone(options.Collection().SetWriteConcern(b.concern).SetReadPreference(readpref.Primary()))
	result, err := collection.BulkWrite(ctx, models, settings)
	refused := map[int]mongo.WriteError{}
	if exception, ok := errors.AsType[mongo.BulkWriteException](err); ok && exception.WriteConcernError != nil {
		return b.unconfirmed(writes, *exception.WriteConcernError)
	} else if ok && len(exception.WriteErrors) > 0 {
		for _, e := range exception.WriteErrors {
			refused[e.Index] = e.WriteError
		}
	} else if err != nil {
		return classify(err)
	} else if j := writes[0].job; b.counts && result.Acknowledged {
		j.counted, j.matched, j.modified, j.deleted, j.upsertedID = true, result.MatchedCount, result.ModifiedCount, result.DeletedCount, result.UpsertedIDs[0]
	}
	if err := recognizeRepeats(ctx, collection, writes, refused, ordered); err != nil {
		return err
	}
	return b.record(writes, refused, ordered)
}

// sendCounting uses MongoDB 8's bulkWrite command.
func (b *bulk) sendCounting(ctx context.Context, n namespace, writes []*write) error {
	models := make([]mongo.ClientBulkWrite, len(writes))
	for i, w := range writes {
		models[i] = mongo.ClientBulkWrite{Database: n.database, Collection: n.collection, Model: w.clientModel()}
	}
	result, err := b.target.connection().client.BulkWrite(ctx, models, options.ClientBulkWrite().SetOrdered(true).SetVerboseResults(true).SetWriteConcern(b.concern))
	exception, partial := errors.AsType[mongo.ClientBulkWriteException](err)
	switch {
	case !partial && err != nil:
		return classify(err)
	case !partial:
	case exception.WriteError != nil && exception.WriteError.Code != 0 && !passes(exception.WriteError.Code) && exception.PartialResult == nil:
		return errors.New(exception.WriteError.Message)
	case len(exception.WriteConcernErrors) > 0:
		return b.unconfirmed(writes, exception.WriteConcernErrors[0])
	case exception.WriteError != nil:
		return outage{err}
	default:
		result = exception.PartialResult
	}
	if result != nil {
		for i, update := range result.UpdateResults {
			j := writes[i].job
			j.counted, j.matched, j.modified, j.upsertedID = true, update.MatchedCount, update.ModifiedCount, update.UpsertedID
			if update.UpsertedID != nil { // this command counts an upsert as a match
				j.matched = 0
			}
		}
		for i, deletion := range result.DeleteResults {
			writes[i].job.counted, writes[i].job.deleted = true, deletion.DeletedCount
		}
	}
	return b.record(writes, exception.WriteErrors, true)
}

// unconfirmed fails the writes if their write concern can never be met, since each further attempt would make them again.
func (b *bulk) unconfirmed(writes []*write, reason mongo.WriteConcernError) error {
	if reason.Code != unknownWriteConcern && reason.Code != unsatisfiableWriteConcern {
		return outage{reason}
	}
	for _, w := range writes {
		w.settled = true
		w.job.refuse(fmt.Errorf("the write may have been made, but the replica set cannot meet the write concern: %w", reason))
	}
	return nil
}

// record settles the writes that the server came to.
func (b *bulk) record(writes []*write, refused map[int]mongo.WriteError, ordered bool) (err error) {
	for i, w := range writes {
		refusal, failed := refused[i]
		switch {
		case !failed || w.settled:
			w.succeed()
		case passes(refusal.Code):
			err = outage{refusal}
		default:
			b.refuse(writes, i, refusal)
		}
		if failed && ordered {
			break
		}
	}
	return err
}

// recognizeRepeats settles the inserts that were refused as duplicates of themselves.
func recognizeRepeats(ctx context.Context, collection *mongo.Collection, writes []*write, refused map[int]mongo.WriteError, ordered bool) error {
	suspects := map[string][]*write{}
	var ids bson.A
	for _, first := range slices.Sorted(maps.Keys(refused)) {
		if refused[first].Code != duplicateKey || writes[first].action != insert {
			continue
		}
		end := first + 1
		if ordered { // the server stopped here, and would stop at each of the next
			end = len(writes)
		}
		for _, w := range writes[first:end] {
			id := w.document.Lookup(idKey)
			ids, suspects[string(id.Value)] = append(ids, id), append(suspects[string(id.Value)], w)
		}
	}
	if ids == nil {
		return nil
	}
	cursor, err := collection.Find(ctx, bson.D{{Key: idKey, Value: bson.D{{Key: "$in", Value: ids}}}})
	err = drain(ctx, cursor, err, func(stored bson.Raw) error {
		for _, w := range suspects[string(stored.Lookup(idKey).Value)] {
			if bytes.Equal(w.document, stored) {
				w.succeed()
			}
		}
		return nil
	})
	if refusal, ok := errors.AsType[mongo.CommandError](err); !isOutage(err) || ok && refusal.Code == unauthorized {
		return nil // a user who may only insert gets the duplicates as failures
	}
	return err
}

func (w *write) model() mongo.WriteModel {
	switch w.action {
	case replace:
		return &mongo.ReplaceOneModel{Filter: w.filter, Replacement: w.document, Upsert: &w.upsert}
	case updateOne:
		return &mongo.UpdateOneModel{Filter: w.filter, Update: w.document, Upsert: &w.upsert}
	case updateMany:
		return &mongo.UpdateManyModel{Filter: w.filter, Update: w.document, Upsert: &w.upsert}
	case deleteOne:
		return &mongo.DeleteOneModel{Filter: w.filter}
	case deleteMany:
		return &mongo.DeleteManyModel{Filter: w.filter}
	}
	return &mongo.InsertOneModel{Document: w.document}
}

func (w *write) clientModel() mongo.ClientWriteModel {
	switch w.action {
	case replace:
		return &mongo.ClientReplaceOneModel{Filter: w.filter, Replacement: w.document, Upsert: &w.upsert}
	case updateOne:
		return &mongo.ClientUpdateOneModel{Filter: w.filter, Update: w.document, Upsert: &w.upsert}
	case updateMany:
		return &mongo.ClientUpdateManyModel{Filter: w.filter, Update: w.document, Upsert: &w.upsert}
	case deleteOne:
		return &mongo.ClientDeleteOneModel{Filter: w.filter}
	}
	return &mongo.ClientDeleteManyModel{Filter: w.filter}
}
