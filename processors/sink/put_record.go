package sink

import (
	"context"
	"errors"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordio"
)

type putRecord struct {
	reader       record.ReaderFactory
	sink         RecordSinkService
	reportsEmpty bool
}

// PutRecord sends each FlowFile's records to a service.
var PutRecord = flowfile.Define(flowfile.Spec[putRecord]{
	Type: "org.apache.nifi.processors.standard.PutRecord",
	Doc:  "Sends each FlowFile's records to a record sink, at least once. PutDatabaseRecord writes to a table exactly once.",
	Tags: []string{"record", "put", "sink"},
	Differences: []string{
		"Records that the sink refuses go to failure, and a destination that is out of reach sends them to retry. " +
			"NiFi keeps both in the queue.",
	},
	Properties: func(c *putRecord) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Service(&c.reader, "Record Reader").Alias("put-record-reader").Required().Doc("Reads the records."),
			flowfile.Service(&c.sink, "Record Destination Service").Alias("put-record-sink").Required().Doc("Where they go."),
			flowfile.Bool(&c.reportsEmpty, "Include Zero Record Results").Alias("put-record-include-zero-record-results").Default("false").
				Doc("Whether a FlowFile without records counts as sent in its provenance."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The records were sent."),
		flowfile.Retry.Doc("They were not, but may be later."),
		flowfile.Failure.Doc("They could not be read, or were refused."),
	},
	Effect: true,
	Each: func(ctx context.Context, c *putRecord, tx flowfile.Tx, f flowfile.File) (flowfile.Route, error) {
		sent, err := c.sink.Send(ctx, f, c.reader)
		if err == nil {
			if tx.Count(flowfile.RowsWritten, sent.Count); sent.Count > 0 || c.reportsEmpty {
				tx.Report(f, flowfile.Sent, sent.URI)
			}
			return flowfile.Success.Route(), nil
		} else if recordio.Transient(ctx, err) {
			return flowfile.Route{}, err
		}
		if tx.Penalize(f); errors.As(err, new(Temporary)) {
			return flowfile.Retry.Because(err.Error()), nil
		}
		return flowfile.Failure.Because(err.Error()), nil
	},
})
