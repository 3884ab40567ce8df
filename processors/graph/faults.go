package graph

import (
	"context"
	"errors"
	"strings"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/recordio"
)

// An outage is an error that is no fault of the FlowFile, which must therefore wait.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// classify marks an error of the driver as an outage, unless the query itself was refused.
func classify(err error) error {
	if err == nil || neo4j.IsUsageError(err) {
		return err
	}
	refusal, ok := errors.AsType[*neo4j.Neo4jError](err)
	if !ok {
		return outage{err}
	}
	switch title := refusal.Title(); {
	case title == "Forbidden" || strings.Contains(title, "OutOfMemory") || title == "StackOverFlowError": // it would happen again
	case strings.Contains(refusal.Msg, "implicit transaction"): // the query must run alone, though its code blames the database
	case refusal.IsRetriable() || refusal.HasSecurityCode() || title == "Terminated" || title == "LockClientStopped" ||
		refusal.Classification() == "DatabaseError" && refusal.Category() == "Transaction":
		return outage{err}
	}
	return errors.New(refusal.Msg + " (" + refusal.Code + ")")
}

func isSyntaxError(err error) bool {
	refusal, ok := errors.AsType[*neo4j.Neo4jError](err)
	return ok && refusal.Title() == "SyntaxError"
}

func mustWait(ctx context.Context, err error) bool {
	_, down := errors.AsType[outage](err)
	return down || err != nil && recordio.Transient(ctx, err)
}

// fail is what Each returns for an error.
func (c *client) fail(ctx context.Context, tx flowfile.Tx, f flowfile.File, err error) (flowfile.Route, error) {
	if mustWait(ctx, err) {
		tx.Yield()
		return flowfile.Route{}, c.explain(err)
	}
	f.Set(errorAttribute, err.Error())
	return flowfile.Failure.Because(err.Error()), nil
}
