// Package processors lists every built-in processor and controller service.
package processors

import (
	"slices"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/processors/amqp"
	"github.com/millrace/millrace/processors/cache"
	"github.com/millrace/millrace/processors/cdc"
	"github.com/millrace/millrace/processors/clickhouse"
	"github.com/millrace/millrace/processors/content"
	"github.com/millrace/millrace/processors/control"
	"github.com/millrace/millrace/processors/core"
	"github.com/millrace/millrace/processors/elasticsearch"
	"github.com/millrace/millrace/processors/email"
	"github.com/millrace/millrace/processors/excel"
	"github.com/millrace/millrace/processors/file"
	"github.com/millrace/millrace/processors/graph"
	"github.com/millrace/millrace/processors/grok"
	"github.com/millrace/millrace/processors/hive"
	"github.com/millrace/millrace/processors/http"
	"github.com/millrace/millrace/processors/json"
	"github.com/millrace/millrace/processors/kafka"
	"github.com/millrace/millrace/processors/kerberos"
	"github.com/millrace/millrace/processors/lookup"
	"github.com/millrace/millrace/processors/mongodb"
	"github.com/millrace/millrace/processors/mqtt"
	"github.com/millrace/millrace/processors/notify"
	"github.com/millrace/millrace/processors/parquet"
	"github.com/millrace/millrace/processors/query"
	"github.com/millrace/millrace/processors/record"
	"github.com/millrace/millrace/processors/redis"
	"github.com/millrace/millrace/processors/s3"
	"github.com/millrace/millrace/processors/script"
	"github.com/millrace/millrace/processors/sftp"
	"github.com/millrace/millrace/processors/sink"
	"github.com/millrace/millrace/processors/sql"
	"github.com/millrace/millrace/processors/sqlserver"
	"github.com/millrace/millrace/processors/text"
	"github.com/millrace/millrace/processors/validate"
	"github.com/millrace/millrace/processors/xml"
)

// All returns the components of every family.
func All() []*flowfile.Component {
	return slices.Concat[[]*flowfile.Component](
		// One family a line, in name order.
		amqp.Components(),
		cache.Components(),
		cdc.Components(),
		clickhouse.Components(),
		content.Components(),
		control.Components(),
		core.Components(),
		elasticsearch.Components(),
		email.Components(),
		excel.Components(),
		file.Components(),
		graph.Components(),
		grok.Components(),
		hive.Components(),
		http.Components(),
		json.Components(),
		kafka.Components(),
		kerberos.Components(),
		lookup.Components(),
		mongodb.Components(),
		mqtt.Components(),
		notify.Components(),
		parquet.Components(),
		query.Components(),
		record.Components(),
		redis.Components(),
		s3.Components(),
		script.Components(),
		sftp.Components(),
		sink.Components(),
		sql.Components(),
		sqlserver.Components(),
		text.Components(),
		validate.Components(),
		xml.Components(),
	)
}
