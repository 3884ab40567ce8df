package elasticsearch

import (
	"context"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
)

const failureCountAttribute = "failure.count"

// PutElasticsearchHttpRecord is NiFi 1's way to write records as documents.
var PutElasticsearchHttpRecord = flowfile.Define(flowfile.Spec[putHTTPRecord]{ //nolint:revive // NiFi's name
	Type:        "org.apache.nifi.processors.elasticsearch.PutElasticsearchHttpRecord",
	Doc:         "Writes each record to Elasticsearch or OpenSearch as a document. New flows use PutElasticsearchRecord.",
	Tags:        []string{"elasticsearch", "opensearch", "index", "record"},
	Differences: append([]string{"A large FlowFile is sent in several requests.", "A record's own @timestamp is kept."}, sharedDifferences...),
	Writes: map[string]string{
		flowfile.RecordCount: "How many records the FlowFile holds.", failureCountAttribute: "How many records were refused.",
		errorAttribute: "Why the FlowFile was not sent, or its request failed.",
	},
	Properties: (*putHTTPRecord).properties,
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("The records that were written."),
		failure.Doc("The records that were refused; without a Record Writer, the whole FlowFile."), retry,
	},
	Prepare: func(c *putHTTPRecord, _ *flowfile.Setup) error { return c.check() },
	Start:   func(_ context.Context, c *putHTTPRecord, _ flowfile.Host) error { return c.start() },
	Stop:    func(c *putHTTPRecord) { c.cluster.close() },
	Outside: true,
	Batch:   putHTTPRecords,
})

type putHTTPRecord struct {
	direct
	spelling
	reader                record.ReaderFactory
	writer                record.WriterFactory
	idPath, timestampPath pathValue
	fallbackTimestamp     flowfile.Value[string]
	logsErrors            bool
}

func (c *putHTTPRecord) properties() []*flowfile.Property {
	const old, millis = "put-es-record-", "milliseconds since 1970"
	c.epoch = true
	return append(c.directProperties(old),
		flowfile.Service(&c.reader, "Record Reader").Alias(old+"record-reader").Required().Doc("The service that reads the records."),
		flowfile.Service(&c.writer, "Record Writer").Alias(old+"record-writer").Doc("The service that parts the refused records from the others."),
		flowfile.Bool(&c.logsErrors, "Log all errors in batch").Alias(old+"log-all-errors").Default("false").
			Doc("Whether the server's words are logged for each refused record, and not just the first."),
		pathProperty(&c.idPath, "Identifier Record Path").Alias(old+"id-path").Doc("The field that holds the document's id. Without one the server makes an id."),
		flowfile.Expression(&c.fallbackTimestamp, "@timestamp Value").Alias(old+"at-timestamp").Doc("The @timestamp of documents that have none."),
		pathProperty(&c.timestampPath, "@timestamp Record Path").Alias(old+"at-timestamp-path").Doc("A field that overrides @timestamp Value."),
		flowfile.Choice(&c.suppression, "Suppress Null Values",
			flowfile.Opt("never-suppress", suppressNothing).Display("Never Suppress"), flowfile.Opt("always-suppress", suppressNull).Display("Always Suppress"),
			flowfile.Opt("suppress-missing", suppressMissing).Display("Suppress Missing Values"),
		).Alias("suppress-nulls").Default("never-suppress").Doc("Which null fields are left out of documents."),
		formatProperty(&c.date, "Date Format", millis), formatProperty(&c.time, "Time Format", millis), formatProperty(&c.timestamp, "Timestamp Format", millis),
		flowfile.Unsupported("Character Set").Default("UTF-8").Doc("The character set of requests."),
	)
}

func putHTTPRecords(ctx context.Context, c *putHTTPRecord, tx flowfile.Tx) error {
	return c.put(ctx, tx, c.newBulk(), putter{
		mostFiles: sharedFiles,
		read: func(f flowfile.File, add func(*operation) error) error {
			e := &evaluation{file: f}
			plan := &recordPlan{
				spelling: c.spelling, base: c.operationFor(e), id: evaluate(e, &c.idPath), keepsID: true,
				timestamp: evaluate(e, &c.timestampPath), keepsTimestamp: true, fallbackTimestamp: evaluate(e, &c.fallbackTimestamp),
			}
			if e.err != nil {
				return e.err
			}
			return plan.read(ctx, c.reader, f, add)
		},
		route: func(d *delivery) error { return c.route(ctx, tx, d) },
	})
}

func (c *putHTTPRecord) route(ctx context.Context, tx flowfile.Tx, d *delivery) error {
	send := func(group string, f flowfile.File) {
		if group == "" {
			f.Set(flowfile.RecordCount, strconv.Itoa(d.count-len(d.refused)))
			tx.Send(f, flowfile.Success.Route())
		} else {
			f.Set(failureCountAttribute, strconv.Itoa(len(d.refused)))
			tx.Send(f, failure.Because(d.reason()))
		}
	}
	if len(d.refused) == 0 {
		send("", d.file)
		return nil
	}
	if c.logsErrors {
		tx.Log().Error("records were refused", "count", len(d.refused), "answers", d.answersAsJSON())
	}
	if c.writer == nil || len(d.refused) == d.count {
		send(failure.Name, d.file)
		return nil
	}
	if err := sortRecords(ctx, tx, d, c.reader, c.writer, func(string) string { return failure.Name }, send); err != nil {
		return err
	}
	tx.Drop(d.file)
	return nil
}
