package nifi

import (
	"cmp"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/api/internal/route"
	"github.com/millrace/millrace/internal/engine"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/internal/gather"
)

// bulletinsShown is how many a component or group carries, as in NiFi.
const bulletinsShown = 5

func (s *server) addBulletinRoutes() {
	s.add(route.Viewer, "GET /flow/bulletin-board", (*call).bulletinBoard)
	s.add(route.Viewer, "GET /flow/controller/bulletins", func(c *call) (object, error) {
		return object{"bulletins": each(c.bulletinsOf(""), c.bulletinEntity), "controllerServiceBulletins": []object{}, "reportingTaskBulletins": []object{}}, nil
	})
	s.add(route.Operator, "POST /controller/bulletin", (*call).postBulletin)
	for _, k := range runnableKinds {
		s.addFor(k, route.Operator, "POST "+kindOf(k).path+"/{id}/bulletins/clear-requests", (*call).clearBulletins)
	}
	s.addFor(flow.KindGroup, route.Operator, "POST /flow/process-groups/{id}/bulletins/clear-requests", (*call).clearBulletins)
}

// bulletinsOf returns the latest of a component, of all in a group or, for "", of the engine itself.
func (c *call) bulletinsOf(id string) []gather.Bulletin {
	if c.bulletins == nil {
		c.bulletins = map[string][]gather.Bulletin{}
		for _, bulletin := range c.cluster.Bulletins(c.r.Context(), nil) {
			c.bulletins[bulletin.SourceID] = append(c.bulletins[bulletin.SourceID], bulletin)
			for group := range c.Index.Ancestry(c.Index.Parent(bulletin.SourceID)) {
				c.bulletins[group.ID] = append(c.bulletins[group.ID], bulletin)
			}
		}
	}
	return latest(c.bulletins[id], bulletinsShown)
}

func latest(bulletins []gather.Bulletin, limit int) []gather.Bulletin {
	return bulletins[max(0, len(bulletins)-limit):]
}

func (c *call) bulletinEntity(b gather.Bulletin) object {
	common := object{
		"id": b.ID, "groupId": optional(b.GroupID), "sourceId": optional(b.SourceID),
		"timestamp": b.Time.Format(timeLayout), "timestampIso": b.Time.UTC().Format(isoLayout), "nodeAddress": optional(b.Node.HostPort()),
	}
	bulletin := object{
		"category": "Log Message", "level": strings.Replace(b.Level.String(), "WARN", "WARNING", 1), "message": b.Message,
		"sourceName": optional(b.SourceName), "sourceType": cmp.Or(c.entry(b.SourceID).Kind, "FLOW_CONTROLLER"),
	}.with(common)
	return common.with(object{"canRead": true, "bulletin": bulletin})
}

func (c *call) bulletinBoard() (object, error) {
	after, afterErr := c.number("after", 0)
	limit, limitErr := c.number("limit", 1<<30)
	if err := cmp.Or(afterErr, limitErr); err != nil {
		return nil, err
	}
	bulletins := slices.DeleteFunc(c.cluster.Bulletins(c.r.Context(), nil), func(b gather.Bulletin) bool { return b.ID <= after })
	for name, field := range map[string]func(gather.Bulletin) string{
		"sourceName": func(b gather.Bulletin) string { return b.SourceName },
		"message":    func(b gather.Bulletin) string { return b.Message },
		"sourceId":   func(b gather.Bulletin) string { return b.SourceID },
		"groupId":    func(b gather.Bulletin) string { return b.GroupID },
	} {
		pattern, err := regexp.Compile(c.query(name))
		if err != nil {
			return nil, badRequest("%s: %w", name, err)
		}
		bulletins = slices.DeleteFunc(bulletins, func(b gather.Bulletin) bool { return !pattern.MatchString(field(b)) })
	}
	return object{"bulletinBoard": object{"bulletins": each(latest(bulletins, int(limit)), c.bulletinEntity), "generated": time.Now().Format(timeLayout)}}, nil
}

func (c *call) postBulletin() (object, error) {
	var request struct {
		Bulletin struct {
			Level   string `json:"level"`
			Message string `json:"message"`
		} `json:"bulletin"`
	}
	if err := route.Decode(c.r, &request); err != nil {
		return nil, err
	}
	var level slog.Level
	name := strings.Replace(cmp.Or(request.Bulletin.Level, "INFO"), "WARNING", "WARN", 1)
	if level.UnmarshalText([]byte(name)) != nil || request.Bulletin.Message == "" {
		return nil, badRequest("a bulletin needs a message, and a level of DEBUG, INFO, WARNING or ERROR")
	}
	return c.bulletinEntity(c.cluster.Own(c.engine.PostBulletin(engine.Bulletin{Level: level, Message: request.Bulletin.Message}))), nil
}

// clearBulletins clears those up to the request's time, which NiFi calls fromTimestamp.
func (c *call) clearBulletins(entry flow.Entry) (object, error) {
	var request struct {
		Until      time.Time `json:"fromTimestamp"`
		Components []string  `json:"components"`
	}
	if err := route.Decode(c.r, &request); err != nil {
		return nil, err
	}
	if request.Until.IsZero() {
		return nil, badRequest("the request needs a fromTimestamp")
	}
	sources := map[string]bool{entry.ID: true}
	if entry.Kind == flow.KindGroup {
		for member := range asGroup(entry).All() {
			sources[member.ID] = len(request.Components) == 0 || slices.Contains(request.Components, member.ID)
		}
	}
	cleared, err := c.cluster.ClearBulletins(c.r.Context(), sources, request.Until)
	return object{"componentId": entry.ID, "bulletinsCleared": cleared, "bulletins": each(c.bulletinsOf(entry.ID), c.bulletinEntity)}, err
}
