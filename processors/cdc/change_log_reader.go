package cdc

import (
	"fmt"
	"strconv"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/changelog/binlog"
	"github.com/millrace/millrace/internal/changelog/pgwal"
	"github.com/millrace/millrace/internal/database"
)

// ChangeLogReader lets SyncTables follow its source's log.
var ChangeLogReader = flowfile.DefineService(flowfile.ServiceSpec[changeLogReader]{
	Type: "millrace.services.ChangeLogReader",
	Doc: "Reads the log of a MySQL, MariaDB or PostgreSQL database for SyncTables in the mode Follow. " +
		"It connects as that processor's Source does.",
	Tags: []string{"cdc", "binlog", "replication", "sync"},
	Properties: func(c *changeLogReader) []*flowfile.Property {
		return []*flowfile.Property{
			slotProperty(&c.slot).Default("millrace").Doc("PostgreSQL's replication slot, which is created if it is missing. Each processor needs one of its own."),
			flowfile.Text(&c.publication, "Publication").Env().Default("millrace").Required().
				Doc("PostgreSQL's publication. It is created, and tables are added to it, unless it has them already."),
			serverIDProperty(&c.serverID),
			flowfile.Bool(&c.ignoreCascades, "Ignore Cascades").Default("false").
				Doc("Follows a MySQL table even though a foreign key with CASCADE or SET NULL could change its rows, which the log would not show."),
		}
	},
})

type changeLogReader struct {
	slot, publication string
	serverID          uint32
	ignoreCascades    bool
}

// Log implements changelog.Service.
func (c *changeLogReader) Log(source *database.Pool) (changelog.Log, error) {
	switch source.Kind() {
	case database.MySQL:
		return &binlog.Log{Pool: source, ServerID: c.serverID, IgnoreCascades: c.ignoreCascades}, nil
	case database.PostgreSQL:
		return &pgwal.Log{Pool: source, Slot: c.slot, Publication: c.publication}, nil
	default:
		return nil, fmt.Errorf("%s has no log that can be followed", source.Kind())
	}
}

func slotProperty(slot *string) *flowfile.Property {
	return flowfile.Text(slot, "Replication Slot").Env().Required().Check(pgwal.CheckSlotName)
}

func serverIDProperty(id *uint32) *flowfile.Property {
	return flowfile.Parsed(id, "Server ID", func(text string) (uint32, error) {
		n, err := strconv.ParseUint(text, 10, 32)
		if err != nil || n == 0 {
			return 0, fmt.Errorf("%q is not a whole number from 1 to 4294967295", text)
		}
		return uint32(n), nil
	}).Env().Doc("The id under which to read MySQL's log, which no server or other reader may share. By default it is random.")
}
