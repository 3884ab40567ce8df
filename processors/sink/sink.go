// Package sink holds PutRecord, and the services that it sends records to.
package sink

import (
	"context"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

// Components returns the family's processor and services.
func Components() []*flowfile.Component {
	return []*flowfile.Component{PutRecord, Database, Logging, Lookup}
}

// RecordSinkService is the service that PutRecord sends to. It is safe for concurrent use.
type RecordSinkService interface {
	// Send takes all the records of a FlowFile. An error that may pass is a [Temporary].
	Send(ctx context.Context, f flowfile.File, readers record.ReaderFactory) (Delivery, error)
}

// A Delivery says how many records went where.
type Delivery struct {
	Count int64
	URI   string
}

// Temporary marks a failure of the destination and not of the records.
type Temporary struct{ Err error }

func (t Temporary) Error() string { return t.Err.Error() }
func (t Temporary) Unwrap() error { return t.Err }
