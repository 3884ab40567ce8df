package elasticsearch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordpath"
)

const successCountAttribute = "elasticsearch.put.success.count"

// PutElasticsearchRecord writes each record as a document.
var PutElasticsearchRecord = flowfile.Define(flowfile.Spec[putRecord]{
	Type: "org.apache.nifi.processors.elasticsearch.PutElasticsearchRecord",
	Doc:  "Writes each record to Elasticsearch or OpenSearch as a document, or updates or deletes one.",
	Tags: []string{"elasticsearch", "opensearch", "index", "record"},
	Differences: slices.Concat(sharedDifferences, []string{
		"successful and errors get one FlowFile for each input, not for each batch, and both hold the records as they came.",
		"A record path may select a number as an id or an index.",
		"Without a format, times keep their fractions of a second. The formats also apply to nested fields.",
	}),
	Writes: map[string]string{
		errorAttribute:        "Why the FlowFile went to failure or retry.",
		errorCountAttribute:   "How many records were refused.",
		successCountAttribute: "How many records were written.",
		bulkErrorAttribute:    "On errors, the server's words for the first record.",
	},
	Properties:    (*putRecord).properties,
	Relationships: []flowfile.Relationship{original, successful, refused, failure, retry},
	Prepare: func(c *putRecord, setup *flowfile.Setup) error {
		c.prepare(setup)
		return nil
	},
	Outside: true,
	Batch:   putRecords,
})

type putRecord struct {
	serviced
	spelling
	reader                                     record.ReaderFactory
	writer                                     record.WriterFactory
	batchSize                                  flowfile.Value[int]
	actionPath, indexPath, typePath, idPath    pathValue
	timestampPath, script, scripted, templates pathValue
	more                                       []flowfile.Named[pathValue]
	fallbackTimestamp                          flowfile.Value[string]
	keepsID, keepsTimestamp                    flowfile.Value[bool]
	groupsErrors                               bool
}

func (c *putRecord) properties() []*flowfile.Property {
	const old = "put-es-record-"
	return append(c.servicedProperties(old+"not_found-is-error"),
		flowfile.Service(&c.reader, "Record Reader").Alias(old+"reader").Required().Doc("The service that reads the records."),
		flowfile.Service(&c.writer, "Result Record Writer").Alias(old+"error-writer").
			Doc("The service that writes the records for successful and errors. Without one, an input with a refused record goes to errors whole."),
		flowfile.PerFile(&c.batchSize, "Batch Size", flowfile.IntBetween(1, 1<<31-1)).Alias(old+"batch-size").Default("100").Doc("The most records in one request."),
		pathProperty(&c.idPath, "ID Record Path").Alias(old+"id-path").Doc("The field that holds the document's id. Without one the server makes an id."),
		flowfile.PerFile(&c.keepsID, "Retain Record Path ID Field", flowfile.ParseBool).Alias(old+"retain-id-field", "Retain ID (Record Path)").Default("false").
			Doc("Whether that field stays in the document."),
		pathProperty(&c.actionPath, "Index Operation Record Path").Alias(old+"index-op-path").Doc("A field that overrides Index Operation."),
		pathProperty(&c.indexPath, "Index Record Path").Alias(old+"index-record-path").Doc("A field that overrides Index."),
		pathProperty(&c.typePath, "Type Record Path").Alias(old+"type-record-path").Doc("A field that overrides Type."),
		flowfile.Expression(&c.fallbackTimestamp, "Timestamp Value").Alias(old+"at-timestamp").Doc("The @timestamp of documents that have none."),
		pathProperty(&c.timestampPath, "Timestamp Record Path").Alias(old+"at-timestamp-path").Doc("A field that overrides Timestamp Value."),
		flowfile.PerFile(&c.keepsTimestamp, "Retain Record Timestamp", flowfile.ParseBool).Alias(old+"retain-at-timestamp-field").Default("false").
			Doc("Whether that field stays in the document."),
		pathProperty(&c.script, "Script Record Path").Alias(old+"script-path").Doc("A field that holds the script of an update or upsert, as an object."),
		pathProperty(&c.scripted, "Scripted Upsert Record Path").Alias(old+"scripted-upsert-path").Doc("A field that says whether the script also runs for a new document."),
		pathProperty(&c.templates, "Dynamic Templates Record Path").Alias(old+"dynamic-templates-path").Doc("A field that maps field names to dynamic templates."),
		formatProperty(&c.date, "Date Format", "2024-05-01").Alias(old+"at-timestamp-date-format"),
		formatProperty(&c.time, "Time Format", "10:20:30").Alias(old+"at-timestamp-time-format"),
		formatProperty(&c.timestamp, "Timestamp Format", "2024-05-01 10:20:30, in the host's zone").Alias(old+"at-timestamp-timestamp-format"),
		flowfile.Bool(&c.groupsErrors, "Group Results by Bulk Error Type").Alias(old+"bulk-error-groups").Default("false").
			Doc("Whether errors gets a FlowFile for each kind of error."),
		flowfile.Dynamic(&c.more, bulkPrefix+"name", pathProperty).Keys(prefixed(bulkPrefix)).Doc("A field that holds a setting of the operation, such as routing."),
	)
}

func putRecords(ctx context.Context, c *putRecord, tx flowfile.Tx) error {
	b := c.newBulk()
	return c.put(ctx, tx, b, putter{
		mostFiles: sharedFiles,
		read: func(f flowfile.File, add func(*operation) error) error {
			e := &evaluation{file: f}
			plan := c.planFor(e)
			if b.mostEntries = evaluate(e, &c.batchSize); e.err != nil {
				return e.err
			}
			return plan.read(ctx, c.reader, f, add)
		},
		route: func(d *delivery) error { return c.route(ctx, tx, d) },
	})
}

func (c *putRecord) planFor(e *evaluation) *recordPlan {
	plan := &recordPlan{
		spelling: c.spelling, base: c.operationFor(e), longestString: c.longestString,
		action: evaluate(e, &c.actionPath), index: evaluate(e, &c.indexPath), mapping: evaluate(e, &c.typePath),
		id: evaluate(e, &c.idPath), keepsID: evaluate(e, &c.keepsID),
		timestamp: evaluate(e, &c.timestampPath), keepsTimestamp: evaluate(e, &c.keepsTimestamp), fallbackTimestamp: evaluate(e, &c.fallbackTimestamp),
		script: evaluate(e, &c.script), scripted: evaluate(e, &c.scripted), templates: evaluate(e, &c.templates),
	}
	plan.suppression = c.service.elasticsearch().suppression
	for i := range c.more {
		plan.more = append(plan.more, flowfile.Named[*recordpath.Path]{Name: strings.TrimPrefix(c.more[i].Name, bulkPrefix), Value: evaluate(e, &c.more[i].Value)})
	}
	return plan
}

func (c *putRecord) route(ctx context.Context, tx flowfile.Tx, d *delivery) error {
	const ungrouped = "all"
	groupOf := func(kind string) string {
		if c.groupsErrors {
			return kind
		}
		return ungrouped
	}
	send := func(group string, child flowfile.File) {
		if group == "" {
			tx.Send(child, successful.Route())
			return
		}
		if child.Set(bulkErrorAttribute, d.answers[0]); group != ungrouped {
			child.Set(bulkErrorAttribute, d.examples[group])
		}
		tx.Send(child, refused.Because(d.reason()))
	}
	switch {
	case len(d.refused) == 0 && (c.writer == nil || !tx.Connected(successful.Name)):
	case c.writer == nil:
		send(ungrouped, tx.Clone(d.file))
	default:
		if err := sortRecords(ctx, tx, d, c.reader, c.writer, groupOf, send); err != nil {
			return err
		}
	}
	c.reportErrors(tx, d)
	d.file.Set(errorCountAttribute, strconv.Itoa(len(d.refused)))
	d.file.Set(successCountAttribute, strconv.Itoa(d.count-len(d.refused)))
	tx.Send(d.file, original.Route())
	return nil
}
