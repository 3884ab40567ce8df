package nifi

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/javatime"
	"github.com/millrace/millrace/internal/units"
	"github.com/millrace/millrace/repository"
)

// searchField is a term of a provenance search. Any other term names an attribute.
type searchField struct{ id, name, label string }

func searchFields() []searchField {
	return []searchField{
		{"EventType", "eventType", "Event Type"}, {"FlowFileUUID", "uuid", "FlowFile UUID"}, {"Filename", "filename", "Filename"},
		{"ProcessorID", "processorId", "Component ID"}, {"Relationship", "relationship", "Relationship"},
		{"TransitURI", "transitUri", "Transit URI"}, {"Details", "details", "Details"},
	}
}

type searchTerm struct {
	Value   string `json:"value"`
	Inverse bool   `json:"inverse"`
}

// UnmarshalJSON also reads the bare text of older clients.
func (t *searchTerm) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, &t.Value)
	}
	type plain searchTerm
	return json.Unmarshal(text, (*plain)(t))
}

type searchRequest struct {
	Terms     map[string]searchTerm `json:"searchTerms,omitempty"`
	Start     string                `json:"startDate,omitempty"`
	End       string                `json:"endDate,omitempty"`
	Smallest  string                `json:"minimumFileSize,omitempty"`
	Largest   string                `json:"maximumFileSize,omitempty"`
	Limit     int                   `json:"maxResults,omitempty"`
	Summarize bool                  `json:"summarize"`
	Node      string                `json:"clusterNodeId,omitempty"`
}

func (r searchRequest) limit() int {
	if r.Limit > 0 {
		return min(r.Limit, mostEvents)
	}
	return mostEvents
}

func (c *call) searchProvenance() (object, error) {
	var body struct {
		Provenance struct {
			Request searchRequest `json:"request"`
		} `json:"provenance"`
	}
	if err := route.Decode(c.r, &body); err != nil {
		return nil, err
	}
	request := body.Provenance.Request
	if _, err := c.buildQuery(request); err != nil { // another node's refusal would lose its status
		return nil, err
	}
	page, err := c.events(eventQuery{Search: request, Attributes: !request.Summarize})
	if err != nil {
		return nil, err
	}
	events := page.Events
	now, total := time.Now(), countText(int64(len(events)))
	if len(events) == request.limit() {
		total += "+"
	}
	results := object{"provenanceEvents": c.describeEvents(events, !request.Summarize), "total": total, "totalCount": len(events), "generated": now.Format(timeLayout)}
	if page.Oldest != 0 {
		results["oldestEvent"] = time.UnixMilli(page.Oldest).Format(dateLayout)
	}
	return c.finished("/provenance", "provenance", func(id, uri string) object {
		c.created(uri)
		return finishedSearch(id, uri).with(object{"request": request, "results": results})
	}), nil
}

func finishedSearch(id, uri string) object {
	now := time.Now()
	return object{
		"id": id, "uri": uri, "finished": true, "percentCompleted": 100,
		"submissionTime": now.Format(timestampLayout), "expiration": now.Add(requestLife).Format(timestampLayout),
	}
}

func (s *server) buildQuery(request searchRequest) (query repository.Query, err error) {
	from, fromErr := parseDate("startDate", request.Start)
	to, toErr := parseDate("endDate", request.End)
	smallest, smallestErr := parseSize("minimumFileSize", request.Smallest, 0)
	largest, largestErr := parseSize("maximumFileSize", request.Largest, math.MaxInt64)
	query = repository.Query{From: from, To: to, Limit: request.limit()}
	var tests []func(*repository.Event) bool
	for name, term := range request.Terms {
		if term.Value != "" {
			tests = append(tests, s.addTerm(&query, name, term))
		}
	}
	query.Match = func(event *repository.Event) bool {
		fails := func(test func(*repository.Event) bool) bool { return !test(event) }
		return event.Size >= smallest && event.Size <= largest && !slices.ContainsFunc(tests, fails)
	}
	return query, cmp.Or(fromErr, toErr, smallestErr, largestErr)
}

// addTerm narrows a query where it can, and returns the term's test. A * in a value stands for any text.
func (s *server) addTerm(query *repository.Query, name string, term searchTerm) func(*repository.Event) bool {
	for _, field := range searchFields() {
		if name == field.id {
			name = field.name
		}
	}
	if name == "eventType" {
		term.Value = strings.ToUpper(term.Value)
	}
	parts := strings.Split(term.Value, "*")
	exact := len(parts) == 1 && !term.Inverse
	// A FlowFile's uuid is worked out from its number, and so is not in the stored text.
	switch {
	case name == flowfile.UUID && exact:
		id, _ := s.engine.Repository().ParseUUID(term.Value)
		query.Files = []uint64{id}
		return func(*repository.Event) bool { return true }
	case name == "processorId" && exact:
		query.Component = term.Value
	case name != flowfile.UUID && name != "processorId" && !term.Inverse:
		query.Texts = append(query.Texts, parts...)
	}
	return func(event *repository.Event) bool {
		value, has := s.eventField(event, name)
		return (has && matchesParts(flow.MaskURL(value), parts)) != term.Inverse // or a search could spell out a password
	}
}

func (s *server) eventField(event *repository.Event, name string) (string, bool) {
	switch name {
	case "eventType":
		return event.Type, true
	case flowfile.UUID:
		return s.engine.Repository().UUID(event.File.ID), true
	case "processorId":
		return event.Component, true
	case "relationship":
		return event.Relationship, true
	case "transitUri":
		return event.URI, true
	case "details":
		return event.Detail, true
	}
	return event.File.Attributes.Lookup(name)
}

// matchesParts reports whether text is the parts in order, with anything between them.
func matchesParts(text string, parts []string) bool {
	text, matches := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 {
		return matches && text == ""
	}
	for i := 1; i < len(parts)-1 && matches; i++ {
		_, text, matches = strings.Cut(text, parts[i])
	}
	return matches && strings.HasSuffix(text, parts[len(parts)-1])
}

func parseDate(name, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	layout, err := javatime.Compile("MM/dd/yyyy HH:mm:ss z", javatime.SimpleDateFormat)
	if err != nil {
		return 0, err
	}
	at, err := layout.Parse(text, time.Local)
	if err != nil {
		return 0, badRequest("%s must look like 12/31/2026 23:59:00 UTC, and is %q", name, text)
	}
	return at.UnixMilli(), nil
}

func parseSize(name, text string, unset int64) (int64, error) {
	if text == "" {
		return unset, nil
	}
	size, err := units.ParseDataSize(text)
	if err != nil {
		return 0, badRequest("%s: %w", name, err)
	}
	return size, nil
}
