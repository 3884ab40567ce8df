package v1

import (
	"net/http"
	"time"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/internal/engine"
)

type node struct {
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Address  string          `json:"address"`
	Standing engine.Standing `json:"standing"`
	Joined   time.Time       `json:"joined"`
	Self     bool            `json:"self"`
	Present  bool            `json:"present"`
	Primary  bool            `json:"primary"`
	Load     *nodeLoad       `json:"load,omitempty"`
}

type nodeLoad struct {
	Started     time.Time `json:"started"`
	Queued      int64     `json:"queued"`
	QueuedBytes int64     `json:"queuedBytes"`
	Tasks       int       `json:"tasks"`
}

func (s *server) getCluster(w http.ResponseWriter, r *http.Request) error {
	nodes := []node{}
	if s.engine.Clustered() {
		status := s.cluster.Status(r.Context())
		for _, n := range s.cluster.Nodes() {
			shown := node{n.ID, n.Name, n.HostPort(), n.Standing, n.Joined, n.Self, n.Present, n.Primary, nil}
			if report, answered := status.Parts.From(n.ID); answered {
				queued, tasks := report.Load()
				shown.Load = &nodeLoad{report.Started, queued.Count, queued.Bytes, tasks}
			}
			nodes = append(nodes, shown)
		}
	}
	answer := object{"clustered": s.engine.Clustered(), "nodes": nodes}
	if _, cutOff := s.engine.Members(); cutOff != nil {
		answer["trouble"] = cutOff.Error()
	}
	return reply(w, answer)
}

func (s *server) putNode(w http.ResponseWriter, r *http.Request) error {
	var request struct {
		Standing engine.Standing `json:"standing"`
	}
	if err := decode(r, &request); err != nil {
		return err
	}
	if request.Standing != engine.Active && request.Standing != engine.Withdrawn && request.Standing != engine.Offloading {
		return badRequest("standing must be active, withdrawn or offloading")
	}
	return s.setStanding(w, r, request.Standing, false)
}

func (s *server) removeNode(w http.ResponseWriter, r *http.Request) error {
	q := query{r: r}
	force := q.flag("force")
	if q.err != nil {
		return q.err
	}
	return s.setStanding(w, r, engine.Removed, force)
}

func (s *server) setStanding(w http.ResponseWriter, r *http.Request, standing engine.Standing, force bool) error {
	id := r.PathValue("id")
	if n, err := s.cluster.Node(id); err == nil {
		entry := audit.Of(r.Context())
		if entry.Summary = "Node " + n.Name + ": " + string(standing); force {
			entry.Summary += " by force"
		}
	}
	if err := s.engine.SetStanding(r.Context(), id, standing, force); err != nil {
		return err
	}
	return s.getCluster(w, r)
}
