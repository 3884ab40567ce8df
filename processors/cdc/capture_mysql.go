package cdc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/connect"
	"github.com/millrace/millrace/internal/changelog"
	"github.com/millrace/millrace/internal/changelog/binlog"
	"github.com/millrace/millrace/internal/database"
)

const (
	fileKey   = "binlog.filename"
	offsetKey = "binlog.position"
	gtidsKey  = "binlog.gtidset"
	serverKey = "binlog.server"
	tablesKey = "binlog.tables"
)

// CaptureChangeMySQL sends the changes in a MySQL or MariaDB binlog.
var CaptureChangeMySQL = flowfile.Define(flowfile.Spec[captureMySQL]{
	Type: "org.apache.nifi.cdc.mysql.processors.CaptureChangeMySQL",
	Doc:  "Reads the binary log of MySQL or MariaDB, and sends each insert, update and delete as a JSON event or as a record.",
	Tags: []string{"cdc", "mysql", "mariadb", "binlog", "source"},
	Differences: []string{
		"Values are those that a query gives: unsigned numbers stay unsigned, ENUM and SET are labels, JSON is text, BIT is a number, " +
			"and dates and times are spelled as in SQL with all their digits. Bytes that are not UTF-8 are in Base64, and their column has the member encoding.",
		"The position is stored with the FlowFiles, even inside a transaction, so a crash repeats no event.",
		"A purged binlog, a change logged as a statement or in part, and a stored position that is another server's are errors. NiFi passes over them.",
		"Rows are described as their table was at the time. If the log does not name the columns and they cannot be known, that is an error.",
		"Begin and commit events come only for transactions that have other events. Events Per FlowFile gathers events across transactions.",
		"binlog.gtidset gains a transaction at its commit. MariaDB's GTIDs work too, and Server ID is random by default.",
	},
	Writes: captureAttributes(map[string]string{
		fileKey: "The file that the last event is in.", offsetKey: "Its offset there.",
		gtidsKey: "In place of those two under Use Binlog GTID, the transactions that have been read.",
	}),
	Stateful:      "The position in the log, the next event's number, and the tables' columns if the log does not name them. Clear it to start where the properties say.",
	Properties:    (*captureMySQL).properties,
	Relationships: []flowfile.Relationship{flowfile.Success.Doc("Changes, in the order of the log.")},
	Serial:        true, PrimaryOnly: true,
	Prepare: (*captureMySQL).prepare,
	Start: func(_ context.Context, c *captureMySQL, _ flowfile.Host) (err error) {
		config := c.config()
		if c.sslContext != nil {
			config.TLS = c.sslContext.TLSConfig()
		}
		c.pool, err = database.Open(config)
		return err
	},
	Stop:   func(c *captureMySQL) { c.kept.Close(); c.pool.Close() },
	Source: func(ctx context.Context, c *captureMySQL, tx flowfile.Tx) error { return c.poll(ctx, tx, c) },
})

type captureMySQL struct {
	capture
	hosts, user, password, sslMode string
	sslContext                     connect.SSLContextProvider
	timeout                        time.Duration
	serverID                       uint32
	fromBeginning, usesGTIDs       bool
	firstFile, firstGTIDs          string
	firstOffset                    int

	pool   *database.Pool
	server *binlog.Server
}

func (c *captureMySQL) properties() []*flowfile.Property {
	const old, sslMode = "capture-change-mysql-", "SSL Mode"
	return slices.Concat([]*flowfile.Property{
		flowfile.Text(&c.hosts, "MySQL Nodes").Alias(old+"hosts", "MySQL Hosts").Env().Required().
			Doc("The servers as host:port, separated by commas and tried in order. Changing from one to another needs Use Binlog GTID."),
		flowfile.Text(&c.user, "Username").Alias(old + "username").Env().Doc("A user who may read the tables and the log."),
		flowfile.Text(&c.password, "Password").Alias(old + "password").Env().Sensitive().Doc("That user's password."),
		serverIDProperty(&c.serverID).Alias(old + "server-id"),
		flowfile.Duration(&c.timeout, "Max Wait Time").Alias(old + "max-wait-time").Env().Default("30 seconds").Required().
			Doc("How long connecting may take. Zero means no limit."),
	}, c.capture.properties(), []*flowfile.Property{
		flowfile.Bool(&c.includesSchema, "Include DDL Events").Alias(old + "include-ddl-events").Default("false").Required().
			Doc("Whether statements that create, alter, rename, truncate or drop tables are events. The session's database decides whether they match."),
		flowfile.Bool(&c.fromBeginning, "Retrieve All Records").Alias(old + "retrieve-all-records").Default("true").Required().
			Doc("Whether to start at the oldest file of the log. Otherwise it starts at the initial position, or without one at the log's end."),
		flowfile.Text(&c.firstFile, "Initial Binlog Filename").Alias(old + "init-binlog-filename").Env().Doc("The file to start in."),
		flowfile.Int(&c.firstOffset, "Initial Binlog Position", 0).Alias(old + "init-binlog-position").Env().Doc("The offset of a transaction in that file."),
		flowfile.Bool(&c.usesGTIDs, "Use Binlog GTID").Alias(old + "use-gtid").Default("false").Required().
			Doc("Whether the position is kept as GTIDs, which hold on every server of a group."),
		flowfile.Text(&c.firstGTIDs, "Initial Binlog GTID").Alias(old + "init-gtid").Env().Doc("The transactions to leave out at the start."),
		flowfile.OneOf(&c.sslMode, sslMode, "DISABLED", "PREFERRED", "REQUIRED", "VERIFY_IDENTITY").Default("DISABLED").Required().
			Doc("Whether to use TLS. The server's certificate is always verified, and under VERIFY_IDENTITY its name too."),
		flowfile.Service(&c.sslContext, "SSL Context Service").Required().DependsOn(sslMode, "PREFERRED", "REQUIRED", "VERIFY_IDENTITY").
			Doc("The authorities to trust, and the client's certificate."),
		flowfile.JavaOnly("MySQL Driver Class Name").Alias(old + "driver-class"),
		flowfile.JavaOnly("MySQL Driver Locations").Alias(old+"driver-locations", "MySQL Driver Location(s)"),
		flowfile.JavaOnly("Distributed Map Cache Client").Alias(old+"dist-map-cache-client", "Distributed Map Cache Client - unused").Retired(),
		flowfile.JavaOnly("State Update Interval").Alias(old + "state-update-interval").Retired(),
	})
}

func (c *captureMySQL) config() database.Config {
	return database.Config{URL: "jdbc:mysql://" + strings.ReplaceAll(c.hosts, " ", "") + "/", Login: database.Login{
		User: c.user, Password: c.password,
		Options: map[string]string{"sslMode": c.sslMode, "connectTimeout": strconv.FormatInt(c.timeout.Milliseconds(), 10)},
	}}
}

func (c *captureMySQL) prepare(setup *flowfile.Setup) error {
	c.capture.prepare(setup)
	if pool, err := database.Open(c.config()); err != nil || strings.ContainsAny(c.hosts, "/?@") {
		setup.Refuse("MySQL Nodes", errors.Join(errors.New("it must be a list of host:port"), err))
	} else {
		pool.Close()
	}
	if c.fromBeginning && (c.firstFile != "" || c.firstGTIDs != "") {
		setup.Warn("Retrieve All Records", "while it is true, the initial position is not used")
	}
	return nil
}

func (c *captureMySQL) open(ctx context.Context, state flowfile.State, wanted changelog.Filter) (_ changelog.Stream, err error) {
	if c.server, err = binlog.Inspect(ctx, c.pool); err != nil {
		return nil, err
	}
	options := binlog.Options{ServerID: c.serverID, UseGTIDs: c.usesGTIDs, Wanted: wanted, Historical: true}
	options.Definitions, _ = state.Get(tablesKey)
	file, hasFile := state.Get(fileKey)
	gtids, hasGTIDs := state.Get(gtidsKey)
	switch {
	case c.usesGTIDs && hasGTIDs:
		options.GTIDs = gtids
	case !c.usesGTIDs && hasFile:
		options.From, err = c.storedPosition(state, file)
	case hasFile || hasGTIDs:
		err = errors.New("the stored position is of the other kind; set Use Binlog GTID back, or clear the state")
	case c.usesGTIDs && !c.fromBeginning && c.firstGTIDs != "":
		options.GTIDs = c.firstGTIDs
	case c.usesGTIDs:
		options.GTIDs, err = c.server.GTIDs(ctx, c.fromBeginning)
	case c.fromBeginning:
		options.From, err = c.server.Beginning(ctx)
	case c.firstFile != "":
		options.From = changelog.Position{File: c.firstFile, Offset: uint64(c.firstOffset)}
	default:
		options.From, err = c.server.End(ctx)
	}
	if err != nil {
		return nil, err
	}
	return c.server.Open(ctx, options)
}

func (c *captureMySQL) storedPosition(state flowfile.State, file string) (changelog.Position, error) {
	if owner, known := state.Get(serverKey); known && owner != c.server.Identity() {
		return changelog.Position{}, fmt.Errorf("the stored position is that of the server %s, and this is %s; only GTIDs hold on both", owner, c.server.Identity())
	}
	offset, _ := state.Get(offsetKey)
	return changelog.ParsePosition(file + ":" + offset)
}

func (c *captureMySQL) store(tx flowfile.Tx, stream changelog.Stream) {
	update(tx.State(), tablesKey, stream.(*binlog.Stream).Definitions())
	if c.usesGTIDs {
		update(tx.State(), gtidsKey, stream.(*binlog.Stream).GTIDs())
		return
	}
	update(tx.State(), fileKey, stream.Position().File)
	update(tx.State(), offsetKey, strconv.FormatUint(stream.Position().Offset, 10))
	update(tx.State(), serverKey, c.server.Identity())
}

func (c *captureMySQL) place(stream changelog.Stream, event *changelog.Event) []coordinate {
	if c.usesGTIDs {
		return []coordinate{{"binlog_gtidset", gtidsKey, stream.(*binlog.Stream).GTIDs(), false}}
	}
	return []coordinate{{"binlog_filename", fileKey, event.At.File, false}, {"binlog_position", offsetKey, strconv.FormatUint(event.At.Offset, 10), true}}
}

func (c *captureMySQL) uri() string { return "mysql://" + c.hosts }
