package elasticsearch

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/httpclient"
	"github.com/millrace/millrace/internal/recordio"
)

const (
	errorAttribute      = "elasticsearch.put.error"
	errorCountAttribute = "elasticsearch.put.error.count"
	bulkErrorAttribute  = "elasticsearch.bulk.error"

	headerPrefix, bulkPrefix = "HEADER:", "BULK:"
	// sharedFiles is how many FlowFiles may share requests, where no property says.
	sharedFiles = 1000
)

var (
	failure        = flowfile.Failure.Doc("A FlowFile that cannot be read, or whose request was refused. Some of its documents may have been written.")
	retry          = flowfile.Retry.Doc("A FlowFile for which the server stayed busy or failed. Some of its documents may have been written.")
	original       = flowfile.Relationship{Name: "original", Aliases: []string{"success"}}.Doc("The input, once each of its documents is written or refused.")
	successful     = flowfile.Relationship{Name: "successful", Aliases: []string{"successful_records"}, Optional: true}.Doc("The documents that were written.")
	refused        = flowfile.Relationship{Name: "errors", Fails: true}.Doc("The documents that the server refused.")
	errorResponses = flowfile.Relationship{Name: "error_responses"}.Doc("The server's words for the refused documents, as a JSON array.")

	sharedDifferences = []string{
		"Documents that the server is too busy for (429, 502, 503, 504) are sent again for about six seconds, and then their FlowFile goes to retry.",
		"While the server cannot be reached or refuses the sign-in, FlowFiles stay in their queue.",
	}
)

// A target is where every processor of the family sends a FlowFile's documents.
type target struct {
	index, mapping flowfile.Value[string]
	action         flowfile.Value[action]
	// parameters go in the URL, and headers with the request.
	parameters, headers []flowfile.Named[flowfile.Value[string]]
}

func (t *target) targetProperties(oldIndex, oldType, oldAction string) []*flowfile.Property {
	return []*flowfile.Property{
		flowfile.Expression(&t.index, "Index").Alias(oldIndex).Required().Doc("The index, alias or data stream to write to."),
		flowfile.Expression(&t.mapping, "Type").Alias(oldType).Doc("The mapping type, for Elasticsearch 7 and older."),
		flowfile.PerFile(&t.action, "Index Operation", parseAction).Alias(oldAction).Default("index").Doc("One of index, create, update, upsert and delete."),
	}
}

func (t *target) parameterProperty() *flowfile.Property {
	return flowfile.Dynamic(&t.parameters, "URL parameter", flowfile.Expression).
		Keys(func(key string) bool {
			return !strings.HasPrefix(key, headerPrefix) && !strings.HasPrefix(key, bulkPrefix)
		}).
		Doc("A parameter of the _bulk request, such as pipeline or refresh.")
}

// An evaluation keeps the first error of the properties that it reads for a FlowFile.
type evaluation struct {
	file flowfile.File
	err  error
}

func evaluate[T any](e *evaluation, property *flowfile.Value[T]) (value T) {
	if e.err == nil && property.IsSet() {
		value, e.err = property.For(e.file)
	}
	return value
}

func (t *target) operationFor(e *evaluation) operation {
	return operation{action: evaluate(e, &t.action), index: evaluate(e, &t.index), mapping: evaluate(e, &t.mapping)}
}

func (t *target) extrasFor(f flowfile.File) (extras requestExtras, err error) {
	e, query := &evaluation{file: f}, url.Values{}
	for i := range t.parameters {
		if value := evaluate(e, &t.parameters[i].Value); value != "" {
			query.Set(t.parameters[i].Name, value)
		}
	}
	for i := range t.headers {
		if value := evaluate(e, &t.headers[i].Value); value != "" {
			extras.header = append(extras.header, httpclient.Field{Name: strings.TrimPrefix(t.headers[i].Name, headerPrefix), Value: value})
		}
	}
	extras.query = query.Encode()
	return extras, e.err
}

// A putter is what one processor does on the way from FlowFiles to a bulk and back.
type putter struct {
	mostFiles int
	read      func(f flowfile.File, add func(*operation) error) error
	// route passes on a FlowFile of which every document was written or refused.
	route func(d *delivery) error
}

func (t *target) put(ctx context.Context, tx flowfile.Tx, b *bulk, p putter) error {
	var size int64
	files := tx.TakeWhere(p.mostFiles, func(f flowfile.File) flowfile.Pick {
		if size > 0 && size+f.Size() > int64(b.mostBytes) {
			return flowfile.Stop
		}
		size += f.Size()
		return flowfile.Accept
	})
	if err := tx.Sync(ctx); err != nil {
		return err
	}
	deliveries, err := b.deliver(ctx, files, t.extrasFor, p.read)
	if err != nil {
		tx.Yield()
		return err
	}
	for _, d := range deliveries {
		if d.err == nil {
			tx.Count(flowfile.RowsWritten, int64(d.count-len(d.refused)))
			tx.Report(d.file, flowfile.Sent, httpclient.Place(b.cluster.host()))
			d.err = p.route(d)
		}
		if d.err != nil && recordio.Transient(ctx, d.err) {
			return d.err
		} else if d.err != nil {
			d.fail(tx)
		}
	}
	return nil
}

func (d *delivery) fail(tx flowfile.Tx) {
	to := failure
	if d.busy {
		to = retry
		tx.Yield()
	}
	d.file.Set(errorAttribute, d.err.Error())
	tx.Penalize(d.file)
	tx.Send(d.file, to.Because(d.err.Error()))
}

// serviced is what the processors that use a client service share.
type serviced struct {
	target
	service                   ClientService
	notFoundIsSuccess         bool
	logsErrors, outputsErrors bool
	longestString             int64
}

func (s *serviced) servicedProperties(oldNotFound string) []*flowfile.Property {
	return append(s.targetProperties("el-rest-fetch-index", "el-rest-type", "put-es-record-index-op"),
		flowfile.Service(&s.service, "Client Service").Alias("el-rest-client-service").Required().Doc("The connection to Elasticsearch."),
		flowfile.Bool(&s.notFoundIsSuccess, "Treat Not Found as Success").Alias("put-es-not_found-is-error", oldNotFound).Default("true").
			Doc("Whether deleting a document that is not there counts as done."),
		flowfile.Bool(&s.logsErrors, "Log Error Responses").Alias("put-es-record-log-error-responses").Default("false").
			Doc("Whether the server's words for refused documents are logged."),
		flowfile.Bool(&s.outputsErrors, "Output Error Responses").Alias("put-es-output-error-responses").Default("false").
			Doc("Whether they go to the relationship error_responses."),
		flowfile.DataSize(&s.longestString, "Max JSON Field String Length").Default("20 MB").Doc("The longest string in JSON that this processor parses."),
		flowfile.Dynamic(&s.headers, headerPrefix+"name", flowfile.Expression).Keys(prefixed(headerPrefix)).Doc("An HTTP header of the request."),
		s.parameterProperty(),
	)
}

func prefixed(prefix string) func(string) bool {
	return func(key string) bool { return strings.HasPrefix(key, prefix) }
}

func (s *serviced) prepare(setup *flowfile.Setup) {
	if s.outputsErrors {
		setup.AddRelationship(errorResponses)
	}
}

func (s *serviced) newBulk() *bulk {
	return &bulk{cluster: &s.service.elasticsearch().cluster, mostBytes: mostBytes, notFoundIsError: !s.notFoundIsSuccess}
}

func (d *delivery) answersAsJSON() string { return "[" + strings.Join(d.answers, ",") + "]" }

func (s *serviced) reportErrors(tx flowfile.Tx, d *delivery) {
	if len(d.refused) > 0 && s.logsErrors {
		tx.Log().Error("documents were refused", "count", len(d.refused), "answers", d.answersAsJSON())
	}
	if len(d.refused) > 0 && s.outputsErrors {
		f := tx.Create(d.file)
		f.SetBytes([]byte(d.answersAsJSON()))
		f.Set(errorCountAttribute, strconv.Itoa(len(d.refused)))
		tx.Send(f, errorResponses.Route())
	}
}
