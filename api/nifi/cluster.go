package nifi

import (
	"fmt"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/audit"
	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/gather"
)

const connected, disconnected = "CONNECTED", "DISCONNECTED"

func (s *server) addClusterRoutes() {
	s.add(route.Viewer, "GET /flow/cluster/summary", (*call).clusterSummary)
	add := func(role route.Role, methodAndPath string, handle handler) {
		s.add(role, methodAndPath, func(c *call) (object, error) {
			if !c.engine.Clustered() {
				return nil, conflict("Only a node connected to a cluster can process the request.") // clients tell a lone server by this sentence
			}
			return handle(c)
		})
	}
	add(route.Viewer, "GET /controller/cluster", func(c *call) (object, error) {
		generated := c.statusTime() // before the reply begins, since it may add a header
		return object{"cluster": object{"generated": generated, "nodes": each(c.cluster.Nodes(), c.describeNode)}}, nil
	})
	const node = " /controller/cluster/nodes/{id}"
	add(route.Viewer, "GET"+node, (*call).nodeEntity)
	add(route.Admin, "PUT"+node, (*call).updateNode)
	add(route.Admin, "DELETE"+node, func(c *call) (object, error) { return object{}, c.setStanding(engine.Removed) })
}

func connectionState(node gather.Node) string {
	switch {
	case node.Standing == engine.Offloaded:
		return "OFFLOADED"
	case !node.Present, node.Standing == engine.Withdrawn:
		return disconnected
	case node.Standing == engine.Offloading:
		return "OFFLOADING"
	}
	return connected
}

func (c *call) clusterSummary() (object, error) {
	summary := object{"clustered": false, "connectedToCluster": false, "connectedNodeCount": 0, "totalNodeCount": 0}
	if members, cutOff := c.engine.Members(); c.engine.Clustered() {
		count := 0
		for _, member := range members {
			if connectionState(gather.Node{MemberStatus: member}) == connected {
				count++
				if member.Self {
					summary["connectedToCluster"] = cutOff == nil
				}
			}
		}
		summary.with(object{
			"clustered": true, "connectedNodeCount": count, "totalNodeCount": len(members), "connectedNodes": fmt.Sprintf("%d / %d", count, len(members)),
		})
	}
	return object{"clusterSummary": summary}, nil
}

func nodeIdentity(node gather.Node) object {
	return object{"nodeId": node.ID, "address": node.Address, "apiPort": node.APIPort}
}

// whereabouts is empty on a lone server.
func whereabouts(node gather.Node) object {
	return object{"clusterNodeId": optional(node.ID), "clusterNodeAddress": optional(node.HostPort())}
}

func (c *call) describeNode(node gather.Node) object {
	described := nodeIdentity(node).with(object{"status": connectionState(node), "roles": []string{}, "events": []object{}})
	if node.Primary {
		described["roles"] = []string{"Primary Node", "Cluster Coordinator"} // clients look for both, and NATS does the coordinating
	}
	if node.Present {
		described["heartbeat"] = node.Heard.Format(dateLayout)
	}
	if report, answered := c.status().Parts.From(node.ID); answered {
		queued, tasks := report.Load()
		described.with(object{
			"nodeStartTime": report.Started.In(time.Local).Format(dateLayout), "activeThreadCount": tasks,
			"flowFilesQueued": queued.Count, "bytesQueued": queued.Bytes, "queued": countText(queued.Count) + " / " + sizeText(queued.Bytes),
		})
	}
	return described
}

func (c *call) nodeEntity() (object, error) {
	node, err := c.cluster.Node(c.r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	return object{"node": c.describeNode(node)}, nil
}

func (c *call) updateNode() (object, error) {
	var request struct {
		Node struct {
			ID     string `json:"nodeId"`
			Status string `json:"status"`
		} `json:"node"`
	}
	if err := route.Decode(c.r, &request); err != nil {
		return nil, err
	}
	standings := map[string]engine.Standing{"CONNECTING": engine.Active, "DISCONNECTING": engine.Withdrawn, "OFFLOADING": engine.Offloading}
	standing, known := standings[strings.ToUpper(request.Node.Status)]
	if !known {
		return nil, badRequest("a node's status is set to CONNECTING, DISCONNECTING or OFFLOADING, not %q", request.Node.Status)
	}
	if request.Node.ID != c.r.PathValue("id") {
		return nil, badRequest("the nodeId in the body, %q, is not the one in the path", request.Node.ID)
	}
	if err := c.setStanding(standing); err != nil {
		return nil, err
	}
	return c.nodeEntity()
}

func (c *call) setStanding(standing engine.Standing) error {
	node, err := c.cluster.Node(c.r.PathValue("id"))
	if err != nil {
		return err
	}
	audit.Of(c.r.Context()).Summary = "Node " + node.Name + ": " + string(standing)
	return c.engine.SetStanding(c.r.Context(), node.ID, standing, false)
}

// byNode answers a call for status.
func (c *call) byNode(key string, describe func(*call) ordered) (ordered, error) {
	return sumOrParts(c, key, describe(c), c.status().Parts, func(report gather.Report) ordered {
		return describe(&call{server: c.server, w: c.w, r: c.r, view: view{Snapshot: c.Snapshot, live: &gather.Status{Status: report.Status}}})
	})
}

// sumOrParts shows one node alone for clusterNodeId. For nodewise it adds each node's snapshot to the sum, under a key.
func sumOrParts[R any](c *call, key string, sum ordered, parts gather.Replies[R], describe func(R) ordered) (ordered, error) {
	id, nodewise := c.query("clusterNodeId"), c.flag("nodewise", false)
	switch {
	case !c.engine.Clustered():
	case id != "" && nodewise:
		return nil, badRequest("give nodewise or clusterNodeId, not both")
	case id != "":
		node, err := c.cluster.Node(id)
		if err != nil {
			return nil, err
		}
		result, answered := parts.From(id)
		if !answered {
			return nil, fmt.Errorf("%w: the node %q does not answer", engine.ErrUnreachable, node.Name)
		}
		return describe(result), nil
	case nodewise:
		sum = append(sum, member{"nodeSnapshots", each(parts, func(part gather.Reply[R]) object {
			return nodeIdentity(part.Node).with(object{key: describe(part.Result).get("aggregateSnapshot")})
		})})
	}
	return sum, nil
}
