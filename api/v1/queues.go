package v1

import (
	"cmp"
	"net/http"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/gather"
)

type flowFile struct {
	UUID         string            `json:"uuid"`
	Position     int               `json:"position"`
	Size         int64             `json:"size"`
	Attributes   map[string]string `json:"attributes"`
	Queued       time.Time         `json:"queued"`
	LineageStart time.Time         `json:"lineageStart"`
	PenaltyEnds  time.Time         `json:"penaltyEnds,omitzero"`
	Runs         []string          `json:"runs,omitempty"`
	Retryable    bool              `json:"retryable,omitempty"`
	Failures     []failure         `json:"failures,omitempty"`
	NodeID       string            `json:"nodeId,omitempty"`
	Node         string            `json:"node,omitempty"`
}

type failure struct {
	ComponentID  string `json:"componentId"`
	Relationship string `json:"relationship,omitempty"`
	Reason       string `json:"reason"`
}

func describeFile(f gather.FlowFile) flowFile {
	shown := flowFile{
		f.UUID, f.Position, f.Size, route.ShownAttributes(f.Attributes), f.Since, f.LineageStart, f.PenaltyEnds, f.Runs, f.Retryable, nil,
		f.Node.ID, f.Node.Name,
	}
	for _, cause := range f.Failures {
		shown.Failures = append(shown.Failures, failure{cause.Component, cause.Relationship, cause.Reason})
	}
	return shown
}

// queueFinder turns the id in a path into that of a queue.
type queueFinder func(id string) (string, error)

func connectionQueue(id string) (string, error) { return id, nil }

func (s *server) keptQueue(runID string) (string, error) {
	if _, err := s.engine.Run(runID); err != nil {
		return "", err
	}
	return s.engine.KeptQueue(runID)
}

func (s *server) listQueue(find queueFinder) route.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		q := query{r: r}
		offset, limit := q.count("offset"), q.limit()
		id, err := find(r.PathValue("id"))
		if err = cmp.Or(q.err, err); err != nil {
			return err
		}
		files, total, err := s.cluster.ListQueue(r.Context(), id, offset, limit)
		if err != nil {
			return err
		}
		page := make([]flowFile, len(files))
		for i, f := range files {
			page[i] = describeFile(f)
		}
		return reply(w, object{"total": total, "flowFiles": page})
	}
}

func (s *server) sendContent(find queueFinder) route.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		q := query{r: r}
		position := q.count("position")
		id, err := find(r.PathValue("id"))
		if err = cmp.Or(q.err, err); err != nil {
			return err
		}
		f, content, err := s.cluster.OpenQueued(r.Context(), id, r.PathValue("uuid"), r.URL.Query().Get("nodeId"), position)
		if err != nil {
			return err
		}
		route.Download(w, r, cmp.Or(f.Attributes[flowfile.Filename], f.UUID), content)
		return nil
	}
}
