package hive

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/processors/sql"
)

func BenchmarkExecuteSQL(b *testing.B) {
	connectPlainly(b)
	for _, rows := range []int{10, 500_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			const query = "SELECT id, concat('customer ', id) AS name, CAST(id / 100 AS DECIMAL(12,2)) AS amount, timestamp_seconds(id) AS at FROM range(%d)"
			r := flowtest.New(b, sql.ExecuteSQL, flowtest.Props{"Database Connection Pooling Service": "db", "Use Avro Logical Types": "true"}, services(nil)...)
			r.Send(fmt.Sprintf(query, 1))
			for b.Loop() {
				r.Clear().Send(fmt.Sprintf(query, rows)).One(flowfile.Success).WantAttr("executesql.row.count", fmt.Sprint(rows))
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkPutDatabaseRecord(b *testing.B) {
	connectPlainly(b).create("bench", "(id BIGINT, name STRING, amount DECIMAL(12,2), at TIMESTAMP) USING PARQUET")
	for _, rows := range []int{10, 20_000} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			var input strings.Builder
			for id := range rows {
				fmt.Fprintf(&input, `{"id":%d,"name":"customer %[1]d","amount":%[1]d.25,"at":"2024-05-01T10:20:30Z"}`, id)
			}
			r := loader(b, "bench", nil).Send(`{"id":0}`)
			for b.Loop() {
				r.Clear().Send(input.String()).One(flowfile.Success)
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
