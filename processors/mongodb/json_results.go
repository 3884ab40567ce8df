package mongodb

import (
	"context"
	"errors"
	"io"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/charset"
	"github.com/millrace/millrace/internal/javatime"
)

// Results are committed in parts of this size, so that memory stays flat.
const (
	partFiles = 10_000
	partBytes = 32 << 20
)

const (
	partsDifference = "Results are passed on every 10,000 FlowFiles or 32 MB, so a query that breaks off later leaves those behind."
	datesDifference = "With the default Date Format, dates are in UTC and keep their milliseconds; NiFi writes local time before the Z."
)

// jsonFormat is how GetMongo and RunMongoAggregation make FlowFiles of documents.
type jsonFormat struct {
	standard bool
	dates    flowfile.Value[*javatime.Layout]
	charset  flowfile.Value[*charset.Charset]
	perFile  flowfile.Value[int]
}

func (c *jsonFormat) properties(more ...*flowfile.Property) []*flowfile.Property {
	return append([]*flowfile.Property{
		flowfile.Choice(&c.standard, "JSON Type", flowfile.Opt("Extended", false).Display("Extended JSON"), flowfile.Opt("Standard", true).Display("Standard JSON")).
			Alias("json-type").Default("Extended").Required().Doc(`Whether types are marked, as in {"$oid": "..."}, or values are plain.`),
		flowfile.PerFile(&c.dates, "Date Format", parseDateFormat).Alias("mongo-date-format").Default(defaultDateFormat).
			Doc("How Standard JSON spells dates. Any but the default is in this machine's time zone."),
		charsetProperty(&c.charset),
	}, more...)
}

func (c *jsonFormat) perFileProperty() *flowfile.Property {
	return countProperty(&c.perFile, "Results Per FlowFile").Alias("results-per-flowfile")
}

// jsonResults writes one query's documents.
type jsonResults struct {
	*query
	to flowfile.Relationship
	// alwaysArray puts even a lone document in brackets.
	alwaysArray bool
	separator   string
	encoder     jsonEncoder

	charset *charset.Charset
	// text has yet to go through transcode to content. It opens with a bracket, which a lone document may drop.
	text           []byte
	content        flowfile.ContentWriter
	transcode      io.WriteCloser
	inFile, inPart int
}

// write runs the query and returns the number of documents.
func (c *jsonFormat) write(ctx context.Context, r *jsonResults) (count int64, err error) {
	perFile, perFileErr := c.perFile.For(r.input)
	dates, datesErr := c.dates.For(r.input)
	set, charsetErr := c.charset.For(r.input)
	if err := errors.Join(perFileErr, datesErr, charsetErr); err != nil {
		return 0, err
	}
	r.encoder.standard, r.encoder.dates, r.charset = c.standard, dates, set
	r.attributes[flowfile.MIMEType] = "application/json"
	err = r.each(func(document bson.Raw) error {
		if r.inFile == 0 && (len(r.outputs) >= partFiles || r.inPart >= partBytes) {
			r.outputs, r.inPart = r.outputs[:0], 0
			if err := r.tx.Checkpoint(ctx, r.input, ""); err != nil {
				return outage{err}
			}
		}
		count++
		if err := r.add(document); err != nil || r.inFile < perFile {
			return err
		}
		return r.finish()
	})
	if err == nil && r.inFile > 0 {
		err = r.finish()
	}
	r.tx.Count(flowfile.RowsRead, count)
	return count, err
}

func (r *jsonResults) add(document bson.Raw) (err error) {
	const flushAt = 64 << 10
	if r.inFile++; r.inFile == 1 {
		r.content = r.create().Writer()
		r.transcode = r.charset.NewWriter(r.content)
		r.text = append(r.text[:0], '[')
	} else {
		if len(r.text) >= flushAt {
			if _, err := r.transcode.Write(r.text); err != nil {
				return err
			}
			r.text = r.text[:0]
		}
		r.text = append(r.text, r.separator...)
	}
	r.inPart += len(document)
	r.text, err = r.encoder.append(r.text, document)
	return err
}

func (r *jsonResults) finish() error {
	text := r.text[1:]
	if r.alwaysArray || r.inFile > 1 {
		text = append(r.text, ']')
	}
	r.inFile = 0
	_, err := r.transcode.Write(text)
	r.tx.Send(r.outputs[len(r.outputs)-1], r.to.Route())
	return errors.Join(err, r.transcode.Close(), r.content.Close())
}
