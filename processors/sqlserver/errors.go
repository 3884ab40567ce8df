package sqlserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/millrace/millrace/internal/dialect"
)

// fatalClass is the least severity at which the server hangs up.
const fatalClass = 20

// A serverError is the errors of one batch. The first is the cause, and the client would report the last.
type serverError struct{ all []mssql.Error }

func classified(err error) error {
	refusal, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return err
	} else if len(refusal.All) == 0 {
		return &serverError{[]mssql.Error{refusal}}
	}
	return &serverError{refusal.All}
}

func (e *serverError) Error() string {
	var messages []string
	for _, one := range e.all[:min(len(e.all), 3)] {
		messages = append(messages, fmt.Sprintf("%s (error %d)", one.Message, one.Number))
	}
	return strings.Join(messages, "; ")
}

// Fault implements dialect.Classified.
func (e *serverError) Fault() dialect.Fault {
	transient := []int32{
		1204, 1205, 1222, 3960, 4891, // locks, a deadlock, a snapshot conflict, a table that changed
		701, 802, 8645, 8651, 1105, 9002, // memory and disk
		3906, 6005, 976, 983, // read-only, shutting down, a replica
		10928, 10929, 40197, 40501, 40613, 49918, 49919, 49920, // Azure's limits and moves
	}
	data := []int32{515, 547, 2601, 2627, 2628, 8152, 220, 232, 241, 242, 245, 8114, 8115, 4815, 4816, 4869}
	fatal := slices.ContainsFunc(e.all, func(one mssql.Error) bool { return one.Class >= fatalClass })
	number := e.all[0].Number
	return dialect.Fault{
		Transient: fatal || slices.Contains(transient, number), Answered: !fatal && number != 40197,
		Data: slices.Contains(data, number), Code: int(number),
	}
}
