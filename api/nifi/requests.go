package nifi

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// What NiFi does in the background is finished here before the reply. The reply is kept for clients that poll.
const (
	requestLife      = 10 * time.Minute
	mostRequestBytes = 32 << 20
)

type keptRequest struct {
	id, owner string
	reply     encoded
	expires   time.Time
}

type requests struct {
	sync.Mutex
	kept  []keptRequest // oldest first
	bytes int
	// everywhere finds a request that a load balancer gave to another node.
	everywhere gather.Survey[requestQuery, []byte]
}

type requestQuery struct {
	ID, Owner string
	Delete    bool
}

// finished keeps and returns the reply to a request. Describe is given its id and address.
func (c *call) finished(path, key string, describe func(id, uri string) object) object {
	id := flow.NewID()
	path += "/" + id
	reply, r, now := encode(describe(id, c.uri(path))), &c.requests, time.Now()
	r.Lock()
	defer r.Unlock()
	for len(r.kept) > 0 && (r.bytes+len(reply) > mostRequestBytes || now.After(r.kept[0].expires)) {
		r.bytes -= len(r.kept[0].reply)
		r.kept[0], r.kept = keptRequest{}, r.kept[1:]
	}
	r.kept, r.bytes = append(r.kept, keptRequest{id, c.caller().Name, reply, now.Add(requestLife)}), r.bytes+len(reply)
	return object{key: reply}
}

// addRequestRoutes lets the caller who made a request read and delete it.
func (s *server) addRequestRoutes(role route.Role, path, key string) {
	for _, method := range []string{"GET", "DELETE"} {
		s.add(role, method+" "+path+"/{request}", func(c *call) (object, error) {
			ctx, query := c.r.Context(), requestQuery{c.r.PathValue("request"), c.caller().Name, method == "DELETE"}
			if reply, _ := s.requests.find(ctx, query); reply != nil { // it cannot fail
				return object{key: encoded(reply)}, nil
			}
			for _, part := range s.requests.everywhere.All(ctx, query) {
				if part.Result != nil {
					return object{key: encoded(part.Result)}, nil
				}
			}
			return nil, notFound("there is no request %q; it may have expired", query.ID)
		})
	}
}

func (r *requests) find(_ context.Context, query requestQuery) ([]byte, error) {
	r.Lock()
	defer r.Unlock()
	at := slices.IndexFunc(r.kept, func(kept keptRequest) bool { return kept.id == query.ID && kept.owner == query.Owner })
	if at < 0 {
		return nil, nil
	}
	reply := r.kept[at].reply
	if query.Delete {
		r.kept, r.bytes = slices.Delete(r.kept, at, at+1), r.bytes-len(reply)
	}
	return reply, nil
}

func completedRequest(id, uri string) object {
	now := time.Now().UTC().Format(isoLayout)
	return object{"requestId": id, "uri": uri, "complete": true, "percentCompleted": 100, "state": "Complete", "submissionTime": now, "lastUpdated": now}
}
