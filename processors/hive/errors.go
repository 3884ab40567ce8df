package hive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/thrift"
)

// A serverError is a refusal by the server.
type serverError struct {
	message, state string
	code           int
	transient      bool
}

func (e *serverError) Error() string { return e.message }

// Fault implements dialect.Classified. Hive gives every failed job the SQLSTATE of a lost connection, so that says nothing.
func (e *serverError) Fault() dialect.Fault {
	hiveRetries := e.code >= 30000 && e.code < 40000
	busy := e.mentions("Admission for query exceeded timeout", "queue full", "unreachable impalad", "Server is being shut down",
		"SparkContext was shut down", "stopped SparkContext")
	return dialect.Fault{
		Transient: e.transient || hiveRetries || busy || e.lostSession(),
		Answered:  true, SQLState: e.state, Code: e.code,
	}
}

func (e *serverError) lostSession() bool {
	return e.mentions("Invalid SessionHandle", "Invalid session id", "Client session expired", "Session is closed", "Session closed", "Session expired")
}

func (e *serverError) missingTable() bool {
	return e.mentions("TABLE_OR_VIEW_NOT_FOUND", "Table or view not found", "Table not found", "Could not resolve path")
}

func (e *serverError) mentions(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(e.message, phrase) })
}

// errorIn reads the fields that TStatus and TGetOperationStatusResp have in common. It drops Java's stack, and the
// statement that Spark repeats, which may hold a megabyte of values.
func errorIn(status thrift.Struct) *serverError {
	const sqlState, errorCode, errorMessage = 3, 4, 5
	message := cmp.Or(thrift.Get[string](status, errorMessage), "the statement failed, and the server does not say why")
	for _, tail := range []string{"\n\tat ", "\n== SQL"} {
		message, _, _ = strings.Cut(message, tail)
	}
	message = strings.TrimPrefix(message, "org.apache.hive.service.cli.HiveSQLException: ")
	return &serverError{
		message: fmt.Sprintf("%.1500s", strings.Join(strings.Fields(message), " ")),
		state:   thrift.Get[string](status, sqlState), code: int(thrift.Get[int32](status, errorCode)),
	}
}
