package sink

import (
	"context"
	"log/slog"
	"strings"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/messaging"
)

type logging struct {
	writer record.WriterFactory
	level  slog.Level
	log    *slog.Logger
}

const neverLogged = slog.Level(-1 << 30)

// Logging writes records to the log.
var Logging = flowfile.DefineService(flowfile.ServiceSpec[logging]{
	Type:        "org.apache.nifi.record.sink.LoggingRecordSink",
	Doc:         "Writes each record to the log, as an entry of its own.",
	Tags:        []string{"record", "sink", "log"},
	Differences: []string{"Each entry can be read alone: it has no comma from a JSON array before it, and has the header of CSV."},
	Properties: func(c *logging) []*flowfile.Property {
		return []*flowfile.Property{
			flowfile.Service(&c.writer, "Record Writer").Alias("record-sink-record-writer").Required().Doc("Writes a record as text."),
			flowfile.Choice(&c.level, "Log Level",
				flowfile.Opt("TRACE", slog.LevelDebug-4), flowfile.Opt("DEBUG", slog.LevelDebug), flowfile.Opt("INFO", slog.LevelInfo),
				flowfile.Opt("WARN", slog.LevelWarn), flowfile.Opt("ERROR", slog.LevelError), flowfile.Opt("FATAL", slog.LevelError),
				flowfile.Opt("NONE", neverLogged),
			).Alias("logsink-log-level").Default("INFO").Doc("The level of the entries."),
		}
	},
	Start: func(_ context.Context, c *logging, host flowfile.Host) error {
		c.log = host.Log()
		return nil
	},
})

// Send implements RecordSinkService.
func (c *logging) Send(ctx context.Context, f flowfile.File, readers record.ReaderFactory) (Delivery, error) {
	sent := Delivery{URI: "log:"}
	err := messaging.EachRecord(ctx, f, readers, c.writer, func(text []byte) error {
		sent.Count++
		c.log.Log(ctx, c.level, strings.TrimRight(string(text), "\r\n"))
		return nil
	})
	return sent, err
}
