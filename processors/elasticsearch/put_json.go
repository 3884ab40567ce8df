package elasticsearch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/jsontree"
)

const operationCountAttribute = "elasticsearch.bulk.operation.count"

var bulkRequest = flowfile.Relationship{Name: "bulk_request"}.Doc("The body of each request.")

// PutElasticsearchJson writes JSON content as documents.
var PutElasticsearchJson = flowfile.Define(flowfile.Spec[putJSON]{ //nolint:revive // NiFi's name
	Type: "org.apache.nifi.processors.elasticsearch.PutElasticsearchJson",
	Doc:  "Writes the JSON documents of FlowFiles to Elasticsearch or OpenSearch, or updates or deletes them.",
	Tags: []string{"elasticsearch", "opensearch", "index", "json"},
	Differences: slices.Concat(sharedDifferences, []string{
		"Numbers keep every digit.",
		"When only some documents of a FlowFile are refused, successful and errors get theirs one to a line, in UTF-8.",
	}),
	Writes: map[string]string{
		errorAttribute:          "Why the FlowFile went to failure or retry.",
		bulkErrorAttribute:      "The server's words for a refused document, or an array of them for several.",
		operationCountAttribute: "On bulk_request, how many operations it holds.",
	},
	Properties:    (*putJSON).properties,
	Relationships: []flowfile.Relationship{original, successful, refused, failure, retry},
	Migrate: func(properties map[string]string, _ flowfile.Origin) {
		delete(properties, "put-es-json-error-documents")
	},
	Prepare: func(c *putJSON, setup *flowfile.Setup) error {
		c.prepare(setup)
		if c.outputsRequests {
			setup.AddRelationship(bulkRequest)
		}
		for _, field := range []*documentField{&c.idField, &c.indexField, &c.timestampField} {
			if field.name != "" && c.nestedPaths {
				field.path = splitFieldPath(field.name)
			} else if field.name != "" {
				field.path = []string{field.name}
			}
		}
		return nil
	},
	Outside: true,
	Batch:   putDocuments,
})

type putJSON struct {
	serviced
	jsonContent
	mostFiles                           int
	mostBytes                           int64
	suppression                         suppression
	idAttribute                         string
	idField, indexField, timestampField documentField
	nestedPaths, outputsRequests        bool
	script, templates                   flowfile.Value[[]byte]
	scripted                            flowfile.Value[bool]
	more                                []flowfile.Named[flowfile.Value[string]]
}

// A documentField is a member of each document that says something about its operation.
type documentField struct {
	name string
	path []string
	keep bool
}

func (c *putJSON) properties() []*flowfile.Property {
	const format, old = "Input Content Format", "put-es-json-"
	object := func(text string) ([]byte, error) { return parseObject(text, c.longestString) }
	keep := func(field *documentField, key string) *flowfile.Property {
		return flowfile.Bool(&field.keep, "Retain "+key).Default("true").DependsOn(key).Doc("Whether that field stays in the document.")
	}
	return append(c.servicedProperties(old+"not_found-is-error"),
		flowfile.OneOf(&c.format, format, singleJSON, jsonLines, jsonArrays).Default(singleJSON).Doc("How a FlowFile holds its documents."),
		c.charsetProperty().Alias(old+"charset"),
		flowfile.Int(&c.mostFiles, "Max FlowFiles Per Batch", 1).Alias("Batch Size", "put-es-record-batch-size").Default("100").Env().DependsOn(format, singleJSON).
			Doc("The most FlowFiles in one request."),
		flowfile.DataSize(&c.mostBytes, "Max Batch Size").Default("10 MB").Doc("The size at which a request is sent."),
		suppressionProperty(&c.suppression, "Suppress Nulls").Default("never-suppress").DependsOn(format, jsonLines, jsonArrays),
		flowfile.Text(&c.idAttribute, "Identifier Attribute").Alias(old+"id-attr").DependsOn(format, singleJSON).
			Doc("The attribute that holds the document's id. Without one the server makes an id."),
		flowfile.Choice(&c.nestedPaths, "Field Path Mode", flowfile.Opt("Literal Field Name", false), flowfile.Opt("Nested Field Path", true)).
			Default("Literal Field Name").Doc(`Whether / in the fields below leads into an object. Write \/ for the character itself.`),
		flowfile.Text(&c.idField.name, "Identifier Field").Env().DependsOn(format, jsonLines, jsonArrays).Doc("The field that holds the document's id."),
		keep(&c.idField, "Identifier Field"),
		flowfile.Text(&c.indexField.name, "Index Field").Env().Doc("A field that overrides Index."),
		keep(&c.indexField, "Index Field"),
		flowfile.Text(&c.timestampField.name, "Timestamp Field").Env().Doc("A field that is copied to @timestamp."),
		keep(&c.timestampField, "Timestamp Field"),
		flowfile.PerFile(&c.script, "Script", object).Alias(old+"script").Syntax("json").Doc("The script of an update or upsert, as a JSON object."),
		flowfile.PerFile(&c.scripted, "Scripted Upsert", flowfile.ParseBool).Alias(old+"scripted-upsert").Default("false").
			Doc("Whether the script also runs for a new document."),
		flowfile.PerFile(&c.templates, "Dynamic Templates", object).Alias(old+"dynamic_templates").Syntax("json").
			Doc("A JSON object that maps field names to dynamic templates."),
		flowfile.Bool(&c.outputsRequests, "Output Bulk Request").Default("false").Doc("Whether the body of each request goes to the relationship bulk_request."),
		flowfile.Dynamic(&c.more, bulkPrefix+"name", flowfile.Expression).Keys(prefixed(bulkPrefix)).Doc("A setting of each operation, such as routing."),
	)
}

func putDocuments(ctx context.Context, c *putJSON, tx flowfile.Tx) error {
	b := c.newBulk()
	b.mostBytes = int(c.mostBytes)
	if c.outputsRequests {
		b.onRequest = func(first flowfile.File, body []byte, operations int) {
			f := tx.Create(first)
			f.SetBytes(body)
			f.Set(operationCountAttribute, strconv.Itoa(operations))
			tx.Send(f, bulkRequest.Route())
		}
	}
	p := putter{mostFiles: c.mostFiles, read: c.read, route: func(d *delivery) error { return c.route(tx, d) }}
	if c.format != singleJSON {
		p.mostFiles = sharedFiles
	}
	return c.put(ctx, tx, b, p)
}

func (c *putJSON) read(f flowfile.File, add func(*operation) error) error {
	e := &evaluation{file: f}
	base := c.operationFor(e)
	base.id, base.script, base.scriptedUpsert, base.templates = f.Get(c.idAttribute), evaluate(e, &c.script), evaluate(e, &c.scripted), evaluate(e, &c.templates)
	for i := range c.more {
		base.more = append(base.more, member{strings.TrimPrefix(c.more[i].Name, bulkPrefix), evaluate(e, &c.more[i].Value)})
	}
	if e.err != nil {
		return e.err
	}
	// As in NiFi, the service's setting does not reach the whole documents of NDJSON or an array.
	whole := c.format != singleJSON && (base.action == actionIndex || base.action == actionCreate)
	dropsEmpty := c.suppression == suppressEmpty && c.format != singleJSON || !whole && c.service.elasticsearch().suppression == suppressEmpty
	return c.each(f, c.longestString, func(document *jsontree.Value) error {
		o := base
		id, idErr := c.idField.text(document)
		index, indexErr := c.indexField.text(document)
		if err := cmp.Or(idErr, indexErr); err != nil {
			return err
		}
		o.id, o.index = cmp.Or(id, o.id), cmp.Or(index, o.index)
		if timestamp, ok := c.timestampField.take(document); ok {
			document.Set(timestampField, timestamp)
		}
		if dropsEmpty {
			dropEmpty(document)
		}
		base.document = document.Append(base.document[:0])
		o.document = base.document
		return add(&o)
	})
}

func (d *documentField) take(document *jsontree.Value) (jsontree.Value, bool) {
	found := valueAt(document, d.path...)
	if d.path == nil || found == nil || found.Kind == jsontree.Null {
		return jsontree.Value{}, false
	}
	v := found.Clone()
	if !d.keep {
		removeAt(document, d.path)
	}
	return v, true
}

func (d *documentField) text(document *jsontree.Value) (string, error) {
	v, _ := d.take(document)
	if v.Kind == jsontree.Object || v.Kind == jsontree.Array {
		return "", fmt.Errorf("the field %s holds %.100s, which is not a single value", d.name, &v)
	}
	return v.Text, nil
}

func (c *putJSON) route(tx flowfile.Tx, d *delivery) error {
	var good, bad flowfile.File
	if len(d.refused) < d.count {
		good = tx.Clone(d.file)
		tx.Send(good, successful.Route())
	}
	if len(d.refused) > 0 {
		if d.file.Set(bulkErrorAttribute, d.answers[0]); len(d.refused) > 1 {
			d.file.Set(bulkErrorAttribute, d.answersAsJSON())
		}
		bad = tx.Clone(d.file)
		tx.Send(bad, refused.Because(d.reason()))
	}
	if good != nil && bad != nil {
		for _, child := range []flowfile.File{good, bad} {
			if err := child.Write(func(w io.Writer) error { return c.copyDocuments(w, d, child == bad) }); err != nil {
				return err
			}
		}
	}
	c.reportErrors(tx, d)
	tx.Send(d.file, original.Route())
	return nil
}

func (c *putJSON) copyDocuments(w io.Writer, d *delivery, wantRefused bool) error {
	var line []byte
	number := -1
	return c.each(d.file, c.longestString, func(document *jsontree.Value) (err error) {
		number++
		if _, isRefused := d.refused[number]; isRefused == wantRefused {
			line = append(document.Append(line[:0]), '\n')
			_, err = w.Write(line)
		}
		return err
	})
}
