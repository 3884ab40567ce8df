package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/repository"
)

// Stored flows are sealed whole, since they hold secrets.
const (
	currentFlowKey     = "engine/flow"
	revisionPrefix     = "engine/revision/"      // number → Revision
	revisionFlowPrefix = "engine/revision-flow/" // number → flow
	mostRevisions      = 500
)

// Revision describes a stored version of the flow.
type Revision struct {
	Number  uint64    `json:"number"`
	Time    time.Time `json:"time"`
	Author  string    `json:"author,omitempty"`
	Summary string    `json:"summary,omitempty"`
}

type storedFlow struct {
	doc      *flow.Document
	encoded  []byte
	revision uint64
	versions map[string]Version
}

func (e *Engine) readStoredFlow() (stored storedFlow, err error) {
	if stored.doc, stored.encoded, err = e.readFlow(currentFlowKey); err != nil {
		return stored, fmt.Errorf("the stored flow in %s: %w", e.repo.Dir(), err)
	}
	if stored.doc == nil {
		stored.doc = &flow.Document{Root: flow.NewGroup("NiFi Flow")} // NiFi's clients find the root by this name
		stored.doc.Root.ID = e.repo.UUID(1)                           // the same at each start, though not yet stored
	}
	if stored.versions, err = e.readVersions(); err != nil {
		return stored, err
	}
	err = e.repo.ScanBackward(revisionPrefix, func(_ string, value []byte) bool {
		var revision Revision
		_ = json.Unmarshal(value, &revision) // Revisions reports damage
		stored.revision = revision.Number
		return false
	})
	return stored, err
}

func (e *Engine) readFlow(key string) (*flow.Document, []byte, error) {
	sealed, err := e.repo.Get(key)
	if err != nil || sealed == nil {
		return nil, nil, err
	}
	encoded, err := e.repo.Unseal(sealed)
	if err != nil {
		return nil, nil, err
	}
	doc, err := flow.Unmarshal(encoded)
	return doc, encoded, err
}

// revise numbers a new snapshot and returns the values that store it.
func (e *Engine) revise(before, after *Snapshot, edit Edit) (values map[string][]byte, err error) {
	after.Revision, after.versions = before.Revision, before.versions
	if after.stored, err = flow.Marshal(after.Doc); err != nil || bytes.Equal(after.stored, before.stored) {
		return nil, err
	}
	sealed := e.repo.Seal(after.stored)
	values = map[string][]byte{currentFlowKey: sealed}
	after.versions = nextVersions(before, after, edit.Client)
	keepVersions(values, before.versions, after.versions)
	if differs, err := differsBeyondState(before.Doc, after.Doc); err != nil || !differs {
		return values, err
	}
	after.Revision++
	keepRevision(values, Revision{after.Revision, time.Now(), edit.Author, edit.Summary}, sealed)
	return values, nil
}

func keepRevision(values map[string][]byte, revision Revision, sealedFlow []byte) {
	number := hexID(revision.Number)
	values[revisionPrefix+number], values[revisionFlowPrefix+number] = encode(revision), sealedFlow
	if revision.Number > mostRevisions {
		oldest := hexID(revision.Number - mostRevisions)
		values[revisionPrefix+oldest], values[revisionFlowPrefix+oldest] = nil, nil
	}
}

// Revisions lists the stored versions of the flow, newest first.
func (e *Engine) Revisions() (revisions []Revision, err error) {
	err = scanRecords(e, revisionPrefix, func(_ string, revision *Revision) { revisions = append(revisions, *revision) })
	slices.Reverse(revisions)
	return revisions, err
}

// RevisionFlow returns a stored version of the flow, with its secrets.
func (e *Engine) RevisionFlow(number uint64) (*flow.Document, error) {
	doc, _, err := e.readFlow(revisionFlowPrefix + hexID(number))
	if doc == nil && err == nil {
		err = fmt.Errorf("revision %d: %w", number, ErrNotFound)
	}
	return doc, err
}

// CheckKey returns an error if a repository was opened with a key that cannot read its flow.
func CheckKey(repo *repository.Repository) error {
	sealed, err := repo.Get(currentFlowKey)
	if err == nil && sealed != nil {
		_, err = repo.Unseal(sealed)
	}
	return err
}
