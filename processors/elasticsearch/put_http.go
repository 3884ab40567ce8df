package elasticsearch

import (
	"cmp"
	"context"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/jsontree"
)

// PutElasticsearchHttp is NiFi 1's way to write a FlowFile as a document.
var PutElasticsearchHttp = flowfile.Define(flowfile.Spec[putHTTP]{ //nolint:revive // NiFi's name
	Type:        "org.apache.nifi.processors.elasticsearch.PutElasticsearchHttp",
	Doc:         "Writes the JSON content of each FlowFile to Elasticsearch or OpenSearch as a document. New flows use PutElasticsearchJson.",
	Tags:        []string{"elasticsearch", "opensearch", "index", "json"},
	Differences: sharedDifferences,
	Writes:      map[string]string{"reason": "Why the server refused the document.", errorAttribute: "Why the FlowFile was not sent, or its request failed."},
	Properties: func(c *putHTTP) []*flowfile.Property {
		c.format = singleJSON
		return append(c.directProperties("put-es-"), c.charsetProperty(),
			flowfile.Text(&c.idAttribute, "Identifier Attribute").Alias("put-es-id-attr").Doc("The attribute that holds the document's id. Without one the server makes an id."),
			flowfile.Int(&c.mostFiles, "Batch Size", 1).Alias("put-es-batch-size").Default("100").Env().Doc("The most FlowFiles in one request."),
		)
	},
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("A document that was written."), failure.Doc("A document that cannot be read, or was refused."), retry},
	Prepare:       func(c *putHTTP, _ *flowfile.Setup) error { return c.check() },
	Start:         func(_ context.Context, c *putHTTP, _ flowfile.Host) error { return c.start() },
	Stop:          func(c *putHTTP) { c.cluster.close() },
	Outside:       true,
	Batch: func(ctx context.Context, c *putHTTP, tx flowfile.Tx) error {
		return c.put(ctx, tx, c.newBulk(), putter{mostFiles: c.mostFiles, read: c.read, route: func(d *delivery) error { return c.route(tx, d) }})
	},
})

type putHTTP struct {
	direct
	jsonContent
	idAttribute string
	mostFiles   int
}

func (c *putHTTP) read(f flowfile.File, add func(*operation) error) error {
	e := &evaluation{file: f}
	o := c.operationFor(e)
	if o.id = f.Get(c.idAttribute); e.err != nil {
		return e.err
	} else if o.action == actionDelete {
		return add(&o)
	}
	return c.each(f, 0, func(document *jsontree.Value) error {
		o.document = document.Append(nil)
		return add(&o)
	})
}

func (*putHTTP) route(tx flowfile.Tx, d *delivery) error {
	if len(d.refused) == 0 {
		tx.Send(d.file, flowfile.Success.Route())
		return nil
	}
	reason := d.refused[0]
	if item, err := jsontree.Parse(d.answers[0]); err == nil && len(item.Items) == 1 {
		reason = cmp.Or(textAt(&item.Items[0], "error", "reason"), reason)
	}
	d.file.Set("reason", reason)
	tx.Send(d.file, failure.Because(reason))
	return nil
}
