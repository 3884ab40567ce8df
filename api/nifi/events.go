package nifi

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/gather"
	"github.com/millrace/millrace/repository"
)

// event is a provenance event in a form that any node can describe. In a cluster its id includes its node's number, so
// that the id alone finds it.
type event struct {
	ID                               uint64
	Time, Duration, Lineage, Size    int64
	Component, Type, UUID            string
	Parents                          []string
	Relationship, Detail, URI, Queue string
	Attributes, Before               map[string]string
	HasInput, HasContent, Failed     bool

	node gather.Node
}

type eventQuery struct {
	Search searchRequest
	// ID is the node's own.
	ID              uint64
	Component, Type string
	// Files selects the events of these FlowFiles and, without Own, the births of their children.
	Files      []string
	Own        bool
	Attributes bool
}

type eventPage struct {
	Events []event
	Oldest int64
}

type contentQuery struct {
	Event uint64
	Side  string
}

type namedContent struct {
	Name    string
	Content gather.Loan
}

type replayed struct{ UUID, Run string }

// eventLogs are the provenance of all nodes.
type eventLogs struct {
	search  gather.Survey[eventQuery, eventPage]
	content gather.Survey[contentQuery, namedContent]
	replay  gather.Survey[uint64, replayed]
}

func (s *server) openEventLogs() eventLogs {
	return eventLogs{
		gather.NewSurvey(s.cluster, "events", gather.Search, s.searchHere),
		gather.NewSurvey(s.cluster, "event-content", gather.Search, s.contentHere),
		gather.NewSurvey(s.cluster, "replay", gather.Work, func(ctx context.Context, id uint64) (result replayed, err error) {
			stored, err := s.storedEvent(ctx, id)
			if err == nil {
				result.UUID, result.Run, err = s.engine.Replay(ctx, stored)
			}
			return result, err
		}),
	}
}

func (s *server) searchHere(ctx context.Context, wanted eventQuery) (page eventPage, err error) {
	query, err := s.buildQuery(wanted.Search)
	if err != nil {
		return page, err
	}
	query.ID, query.Type, query.Component = wanted.ID, wanted.Type, cmp.Or(wanted.Component, query.Component)
	files := map[uint64]bool{}
	for _, uuid := range wanted.Files {
		if id, known := s.engine.Repository().ParseUUID(uuid); known {
			query.Files, files[id] = append(query.Files, id), true
		}
	}
	if len(wanted.Files) > 0 && len(files) == 0 {
		return page, nil
	}
	if wanted.Own {
		query.Match = func(event *repository.Event) bool { return files[event.File.ID] }
	}
	found, err := s.engine.Provenance().Search(ctx, query)
	for i := range found {
		page.Events = append(page.Events, s.portable(&found[i], wanted.Attributes))
	}
	page.Oldest = s.engine.Provenance().Oldest()
	return page, err
}

func (s *server) portable(stored *repository.Event, withAttributes bool) event {
	repo := s.engine.Repository()
	e := event{
		ID: stored.ID, Time: stored.Time, Duration: stored.Duration, Lineage: stored.File.Lineage, Size: stored.Size,
		Component: stored.Component, Type: stored.Type, UUID: repo.UUID(stored.File.ID),
		Relationship: stored.Relationship, Detail: stored.Detail, URI: stored.URI, Queue: stored.Queue,
		HasInput: stored.Input != nil, HasContent: stored.HasContent, Failed: stored.File.Trail != nil && len(stored.File.Trail.Failures) > 0,
	}
	for _, parent := range stored.Parents {
		e.Parents = append(e.Parents, repo.UUID(parent))
	}
	if withAttributes {
		if e.Attributes = route.ShownAttributes(s.engine.Attributes(&stored.File)); e.HasInput {
			e.Before = route.ShownAttributes(s.engine.Attributes(stored.Input))
		}
	}
	return e
}

func (s *server) storedEvent(ctx context.Context, id uint64) (repository.Event, error) {
	found, err := s.engine.Provenance().Search(ctx, repository.Query{ID: id, Limit: 1})
	if len(found) == 0 {
		return repository.Event{}, cmp.Or(err, errNoEvent)
	}
	return found[0], nil
}

// contentHere gives no name for content that was not kept.
func (s *server) contentHere(ctx context.Context, wanted contentQuery) (namedContent, error) {
	stored, err := s.storedEvent(ctx, wanted.Event)
	data := stored.Input
	if wanted.Side == "output" {
		if data = nil; stored.HasContent {
			data = &stored.File
		}
	}
	if data == nil {
		return namedContent{}, err
	}
	content, err := s.engine.Repository().Open(data.Content)
	if err != nil {
		return namedContent{}, err
	}
	loan, err := s.cluster.Lend(content)
	return namedContent{cmp.Or(s.engine.Attributes(data)[flowfile.Filename], wanted.Side), loan}, err
}

// events searches all nodes, or the one that the search names, and returns the newest first.
func (c *call) events(query eventQuery) (all eventPage, err error) {
	if query.Search.Node != "" && c.engine.Clustered() {
		node, err := c.cluster.Node(query.Search.Node)
		if err != nil {
			return all, err
		}
		return c.eventsOn(node, query)
	}
	parts, err := c.logs.search.All(c.r.Context(), query).Answered(c.r.Context())
	for _, part := range parts {
		all.Events = append(all.Events, part.Result.from(part.Node).Events...)
		if oldest := part.Result.Oldest; oldest != 0 {
			all.Oldest = min(cmp.Or(all.Oldest, oldest), oldest)
		}
	}
	slices.SortFunc(all.Events, func(a, b event) int { return b.compare(a) })
	all.Events = all.Events[:min(len(all.Events), query.Search.limit())]
	return all, err
}

func (c *call) eventsOn(node gather.Node, query eventQuery) (eventPage, error) {
	page, err := c.logs.search.Of(c.r.Context(), node, query)
	return page.from(node), err
}

func (p eventPage) from(node gather.Node) eventPage {
	for i := range p.Events {
		if e := &p.Events[i]; node.ID != "" {
			e.ID, e.node = e.ID*repository.MostNodes+uint64(node.Number), node
		}
	}
	return p
}

// compare puts the older event first. Only the clock orders those of a cluster.
func (e event) compare(other event) int {
	if e.node.ID != "" && e.Time != other.Time {
		return cmp.Compare(e.Time, other.Time)
	}
	return cmp.Compare(e.ID, other.ID)
}

// locateEvent returns the node that has an event, and that node's own id for it.
func (c *call) locateEvent(text string) (gather.Node, uint64, error) {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return gather.Node{}, 0, badRequest("an event's id is a whole number, not %q", text)
	}
	var number uint64
	if c.engine.Clustered() {
		id, number = id/repository.MostNodes, id%repository.MostNodes
	}
	for _, node := range c.cluster.Nodes() {
		if uint64(node.Number) == number && id > 0 {
			return node, id, nil
		}
	}
	return gather.Node{}, 0, errNoEvent
}

func (c *call) event(text string) (event, error) {
	node, id, err := c.locateEvent(text)
	if err != nil {
		return event{}, err
	}
	page, err := c.eventsOn(node, eventQuery{ID: id, Search: searchRequest{Limit: 1}, Attributes: true})
	if len(page.Events) == 0 {
		return event{}, cmp.Or(err, errNoEvent)
	}
	return page.Events[0], nil
}
