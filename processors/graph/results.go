package graph

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/millrace/millrace/internal/jsontree"
)

// writeRows streams a result as a JSON array, and ends the query.
func writeRows(ctx context.Context, w io.Writer, result neo4j.ResultWithContext, pretty bool) (rows int64, summary neo4j.ResultSummary, err error) {
	text := []byte{'['}
	for ; result.Next(ctx); rows++ {
		row, err := rowJSON(result.Record())
		if err != nil {
			return rows, nil, err
		}
		if rows > 0 {
			text = append(text, ',')
		}
		if pretty {
			text = row.AppendPretty(append(text, ' '), 0)
		} else {
			text = row.Append(text)
		}
		if _, err := w.Write(text); err != nil {
			return rows, nil, err
		}
		text = text[:0]
	}
	if summary, err = result.Consume(ctx); err != nil {
		return rows, nil, classify(err)
	}
	if pretty {
		text = append(text, ' ')
	}
	_, err = w.Write(append(text, ']'))
	return rows, summary, err
}

// rowJSON gives a row that is one node as that node's properties, as NiFi does.
func rowJSON(row *neo4j.Record) (jsontree.Value, error) {
	if len(row.Values) == 1 {
		if node, ok := row.Values[0].(neo4j.Node); ok {
			return valueJSON(node)
		}
	}
	return objectJSON(row.Keys, row.Values...)
}

func objectJSON(keys []string, values ...any) (jsontree.Value, error) {
	object, err := valueJSON(values)
	for i := range object.Items {
		object.Items[i].Key = keys[i]
	}
	object.Kind = jsontree.Object
	return object, err
}

func valueJSON(value any) (tree jsontree.Value, err error) {
	switch v := value.(type) {
	case nil:
		return tree, nil
	case bool:
		return jsontree.NewBool(v), nil
	case int64:
		return jsontree.NewInt(v), nil
	case float64:
		return jsontree.NewFloat(v), nil
	case string:
		return jsontree.NewString(v), nil
	case []byte:
		return jsontree.NewString(base64.StdEncoding.EncodeToString(v)), nil
	case time.Time:
		text := v.Format(time.RFC3339Nano)
		if _, offset := v.Zone(); offset%60 != 0 {
			text = v.Format("2006-01-02T15:04:05.999999999Z07:00:00")
		}
		if zone := v.Location().String(); zone != offsetZone {
			text += "[" + zone + "]"
		}
		return jsontree.NewString(text), nil
	case neo4j.Date, neo4j.LocalTime, neo4j.LocalDateTime, neo4j.Time, neo4j.Duration:
		return jsontree.NewString(fmt.Sprint(v)), nil
	case neo4j.Point2D:
		return objectJSON([]string{"srid", "x", "y"}, int64(v.SpatialRefId), v.X, v.Y)
	case neo4j.Point3D:
		return objectJSON([]string{"srid", "x", "y", "z"}, int64(v.SpatialRefId), v.X, v.Y, v.Z)
	case neo4j.Entity:
		return valueJSON(v.GetProperties())
	case neo4j.Path:
		return valueJSON(steps(v))
	case map[string]any:
		keys := slices.Sorted(maps.Keys(v))
		values := make([]any, len(keys))
		for i, key := range keys {
			values[i] = v[key]
		}
		return objectJSON(keys, values...)
	case []any:
		items := make([]jsontree.Value, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			items[i], err = valueJSON(v[i])
		}
		return jsontree.NewArray(items...), err
	}
	return tree, fmt.Errorf("the result holds %v, which cannot be written as JSON", value)
}

// steps lists a path's nodes and relationships in the order of walking. The driver lists each node only once.
func steps(path neo4j.Path) []any {
	nodes := map[string]neo4j.Node{}
	for _, node := range path.Nodes {
		nodes[node.ElementId] = node
	}
	at := path.Nodes[0]
	walk := []any{at}
	for _, relationship := range path.Relationships {
		next := relationship.EndElementId
		if next == at.ElementId {
			next = relationship.StartElementId
		}
		at = nodes[next]
		walk = append(walk, relationship, at)
	}
	return walk
}
