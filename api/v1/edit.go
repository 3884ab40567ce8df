package v1

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
)

const longestSummary = 200

// batch is an edit of whole components.
type batch struct {
	Summary string    `json:"summary,omitempty"`
	Discard bool      `json:"discard,omitzero"`
	Put     []put     `json:"put,omitempty"`
	Remove  []removal `json:"remove,omitempty"`
}

type put struct {
	Kind        flow.Kind      `json:"kind"`
	Parent      string         `json:"parent,omitempty"`
	Expected    string         `json:"expected,omitempty"`
	Component   jsontext.Value `json:"component"`
	SecretsFrom secretSource   `json:"secretsFrom,omitzero"`
}

type removal struct {
	ID       string `json:"id"`
	Expected string `json:"expected"`
}

// staleError lists the components that are not at the versions that an edit expects.
type staleError struct{ ids, titles []string }

func (e staleError) Error() string {
	return "someone else has changed " + strings.Join(e.titles, ", ") + " meanwhile; nothing was saved"
}

func (e staleError) Is(target error) bool { return target == engine.ErrConflict }

func (s *server) edit(w http.ResponseWriter, r *http.Request) error {
	var b batch
	if err := decode(r, &b); err != nil {
		return err
	}
	summary := cmp.Or(b.Summary, "Edit")
	if len(summary) > longestSummary {
		return badRequest("the summary is longer than %d bytes", longestSummary)
	}
	return s.commit(w, r, summary, b.Discard, nil, func(doc *flow.Document) error { return s.apply(doc, b) })
}

func (s *server) previewEdit(w http.ResponseWriter, r *http.Request) error {
	var b batch
	if err := decode(r, &b); err != nil {
		return err
	}
	before := s.engine.Snapshot()
	doc := before.Doc.Clone()
	if err := s.apply(doc, b); err != nil {
		return err
	}
	if err := flow.Check(doc).Err(); err != nil {
		return err
	}
	after := s.engine.Plan(doc)
	now := s.versionsOf(after.Index)
	changed := changedFacts(before, after, s.versionsOf(before.Index), now)
	for _, p := range b.Put {
		id := identifierOf(p.Component)
		changed[id] = factsOf(after, now, id)
	}
	return replyWithComponents(w, object{"changes": flow.Diff(before.Doc, doc, s.engine.Registry().Sensitive), "facts": changed})
}

// commit makes an edit, and answers with what has changed and the edit that undoes it.
func (s *server) commit(w http.ResponseWriter, r *http.Request, summary string, discard bool, notes []string, change func(*flow.Document) error) error {
	var before *engine.Snapshot
	after, err := s.engine.Edit(r.Context(), engine.Edit{
		Author: route.Caller(r.Context()).Name, Summary: summary, DiscardFlowFiles: discard, DiscardState: discard,
		Accept: func(replaced, _ *engine.Snapshot) error { before = replaced; return nil },
	}, change)
	if err != nil {
		return err
	}
	entry := audit.Of(r.Context())
	entry.Summary, entry.Revision = summary, after.Revision
	was, now := s.versionsOf(before.Index), s.versionsOf(after.Index)
	undo, err := s.inverse(before, after, was, now)
	if err != nil {
		return err
	}
	if undo.Summary = "Undo: " + summary; strings.HasPrefix(summary, "Undo: ") {
		undo.Summary = strings.TrimPrefix(summary, "Undo: ")
	}
	undo.Summary = strings.ToValidUTF8(undo.Summary[:min(len(undo.Summary), longestSummary)], "")
	return replyWithComponents(w, object{"revision": after.Revision, "facts": changedFacts(before, after, was, now), "undo": undo, "notes": notes})
}

// inverse returns the edit that turns after into before. Its secrets are masked, and come from the earlier revision.
func (s *server) inverse(before, after *engine.Snapshot, was, now *versions) (undo batch, err error) {
	for entry := range s.masked(before.Doc).All() {
		if was.own(entry.ID) == now.own(entry.ID) || !isEditable(entry.Kind) {
			continue
		}
		p := put{Kind: entry.Kind, Parent: parentID(entry), Expected: now.own(entry.ID), SecretsFrom: secretSource{Revision: before.Revision}}
		if p.Component, err = encodeComponents(bare(entry.Component)); err != nil {
			return undo, err
		}
		undo.Put = append(undo.Put, p)
	}
	for entry := range after.Doc.All() {
		if was.own(entry.ID) == "" && isEditable(entry.Kind) {
			undo.Remove = append(undo.Remove, removal{entry.ID, now.tree(entry.ID)})
		}
	}
	return undo, nil
}

// apply carries out a batch on a copy of the flow.
func (s *server) apply(doc *flow.Document, b batch) error {
	if err := s.checkVersions(doc.Index(), b); err != nil {
		return err
	}
	e := newEditor(doc, s.secretKeeper(doc))
	for i, p := range b.Put {
		if err := e.put(p); err != nil {
			return fmt.Errorf("put %d: %w", i+1, err)
		}
	}
	for _, gone := range b.Remove {
		if err := e.remove(gone.ID); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) checkVersions(index *flow.Index, b batch) error {
	var stale staleError
	current := s.versionsOf(index)
	expect := func(id, expected, found string) {
		if entry, exists := index.Lookup(id); expected != found && !slices.Contains(stale.ids, id) {
			title := fmt.Sprintf("%q", entry.Title())
			if !exists {
				title = "a component that is now gone"
			}
			stale.ids, stale.titles = append(stale.ids, id), append(stale.titles, title)
		}
	}
	for _, p := range b.Put {
		id := identifierOf(p.Component)
		expect(id, p.Expected, current.own(id))
	}
	for _, gone := range b.Remove {
		if gone.Expected == "" {
			return badRequest("removing %s needs the version that is expected of it", gone.ID)
		}
		expect(gone.ID, gone.Expected, current.tree(gone.ID))
	}
	if len(stale.ids) > 0 {
		return stale
	}
	return nil
}
