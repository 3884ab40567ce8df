package dialect

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Fault is what an error from any of the databases means.
type Fault struct {
	// Transient is true if the same work may succeed later: a lost connection, a deadlock, a timeout, a full disk.
	Transient bool
	// Lost is true if the error is what a broken connection gives. Reading a file can give the same.
	Lost bool
	// Answered is true if the database itself gave the error and kept the connection, so the statement is known
	// not to have taken effect.
	Answered bool
	// Data is true if the values of a row are the cause, so other rows may pass.
	Data bool
	// SQLState and Code are the standard's and the vendor's codes, where there are any.
	SQLState string
	Code     int
}

// A Classified error is one that tells its own meaning, as those of the drivers of other packages do.
type Classified interface {
	error
	Fault() Fault
}

// Inspect classifies an error. One that does not come from a database or a connection is definite.
func Inspect(err error) Fault {
	var (
		postgres *pgconn.PgError
		my       *mysql.MySQLError
		lite     sqliteError
		other    Classified
	)
	switch {
	case errors.As(err, &other):
		return other.Fault()
	case errors.As(err, &postgres):
		return postgresFault(postgres)
	case errors.As(err, &my):
		return mysqlFault(my)
	case errors.As(err, &lite):
		return sqliteFault(lite.Code())
	}
	lost := isBrokenConnection(err)
	interrupted := errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return Fault{Transient: lost || interrupted, Lost: lost && !interrupted}
}

func isBrokenConnection(err error) bool {
	var network net.Error
	causes := []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, driver.ErrBadConn, mysql.ErrInvalidConn}
	return errors.As(err, &network) || pgconn.SafeToRetry(err) ||
		slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
}

func hasClass(state string, classes ...string) bool {
	return slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(state, class) })
}

func postgresFault(err *pgconn.PgError) Fault {
	ended := err.SeverityUnlocalized == "FATAL" || err.SeverityUnlocalized == "PANIC"
	return Fault{
		// Connection, rollback, resources, operator and system errors; a lock not granted; an object in use; a standby.
		Transient: ended || hasClass(err.Code, "08", "40", "53", "57", "58", "55P03", "55006", "25006"),
		Answered:  !ended && !hasClass(err.Code, "08", "40003"),
		// Cardinality, data, constraints, a view's check option, a value too large for an index, RAISE in a trigger.
		Data:     hasClass(err.Code, "21", "22", "23", "44", "54000", "P0001"),
		SQLState: err.Code,
	}
}

func mysqlFault(err *mysql.MySQLError) Fault {
	fault := Fault{Answered: true, Code: int(err.Number), SQLState: strings.TrimRight(string(err.SQLState[:]), "\x00")}
	switch err.Number {
	case 1153: // the packet is too large, and the server hangs up
		fault.Answered = false
	case 1053, 1180, 1927, 4031: // shutting down, error during COMMIT, killed, idle for too long
		fault.Transient, fault.Answered = true, false
	case 1021, 1037, 1040, 1041, 1114, 1203, 1226, // out of disk, memory or connections
		1205, 1213, 1317, 1969, 3024, // lock wait, deadlock, interrupted, statement timeouts
		1290, 1412, 1615, 1836: // read-only, table changed meanwhile
		fault.Transient = true
	case 1265, 1366, 3819: // cut value, wrong character, CHECK: all without a telling SQLSTATE
		fault.Data = true
	default:
		fault.Transient = hasClass(fault.SQLState, "08", "40")
		fault.Answered = !hasClass(fault.SQLState, "08")
		fault.Data = hasClass(fault.SQLState, "22", "23", "44", "45")
	}
	return fault
}

// sqliteError is the driver's error, named by its shape so that this package does not link the engine.
type sqliteError interface {
	error
	Code() int
}

func sqliteFault(code int) Fault {
	const busy, locked, noMemory, interrupted, ioError, full, tooBig, constraint, mismatch = 5, 6, 7, 9, 10, 13, 18, 19, 20
	primary := code & 0xff
	return Fault{
		Transient: slices.Contains([]int{busy, locked, noMemory, interrupted, ioError, full}, primary),
		Answered:  primary != ioError,
		Data:      slices.Contains([]int{tooBig, constraint, mismatch}, primary),
		Code:      primary,
	}
}
