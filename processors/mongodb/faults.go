package mongodb

import (
	"errors"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
)

const (
	unauthorized              = 13
	unknownWriteConcern       = 79
	unsatisfiableWriteConcern = 100
	duplicateKey              = 11000
)

// An outage is an error that is no fault of the FlowFile, which must therefore wait.
type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// classify marks an error of the driver as an outage, unless the request itself was refused.
func classify(err error) error {
	if err == nil || errors.Is(err, driver.ErrDocumentTooLarge) {
		return err
	}
	if refusal, ok := errors.AsType[mongo.CommandError](err); ok && refusal.Code != 0 && !passes(int(refusal.Code)) && !mongo.IsNetworkError(err) {
		return err
	}
	return outage{err}
}

func isOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// blame takes a missing right for the FlowFile's fault where it chose the collection, so that it holds up no others.
func (t *target) blame(err error) error {
	_, oneDatabase := t.database.Constant()
	_, oneCollection := t.collection.Constant()
	refusal, _ := errors.AsType[mongo.CommandError](err)
	if refusal.Code == unauthorized && (!oneDatabase || !oneCollection) && !strings.Contains(refusal.Message, "requires authentication") {
		return refusal
	}
	return err
}

// passes tells whether a server's error code is about its own state or the user's rights, and not about the request.
func passes(code int) bool {
	switch code {
	case 6, 7, 89, 9001, // the network between servers
		91, 189, 10107, 11600, 11602, 13435, 13436, 133, 134, // a shutdown or an election
		43, 175, 237, 11601, // a cursor or an operation was ended
		24, 50, 64, 112, 262, 462, 16500, // contention and time limits
		63, 13388, // a chunk moved
		unauthorized, 18, 391, 8000, // rights, and Atlas's quotas
		14031: // a full disk
		return true
	}
	return false
}
