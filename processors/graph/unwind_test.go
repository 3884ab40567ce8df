package graph

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
)

var knownNames = map[string]any{"id": nil, "a b": nil, "größe": nil}

func TestUnwindRewritesOnlyParameters(t *testing.T) {
	for query, want := range map[string]string{
		"MERGE (n {id:$id}) SET n.x = $`a b`+$größe;\n":   "MERGE (n {id:@.`id`}) SET n.x = @.`a b`+@.`größe`",
		`CREATE ({a: '$id \' with', b: "\\", c: $id})`:    `CREATE ({a: '$id \' with', b: "\\", c: @.` + "`id`})",
		"CREATE (:`a``$id`) /* $x ' */ // RETURN $y":      "CREATE (:`a``$id`) /* $x ' */ // RETURN $y",
		"CREATE (n) // it's\rSET n.id = $id":              "CREATE (n) // it's\rSET n.id = @.`id`",
		"MATCH (n) with count(n) + $id AS c CREATE ({c})": "",
		"CREATE ({id: $missing})":                         "",
		"CREATE (:$($id))":                                "",
		"CREATE (millrace_row)":                           "",
		`CREATE ({a: \u0027$id\u0027})`:                   "",
	} {
		got, ok := unwind(query, knownNames)
		if got = strings.ReplaceAll(got, rowName, "@"); ok != (want != "") || ok && got != "UNWIND $@ AS @ CALL { WITH @\n"+want+"\n}" {
			t.Errorf("%s became %q, %v", query, got, ok)
		}
	}
}

func FuzzUnwind(f *testing.F) {
	for _, seed := range []string{"CREATE ({a: $id})", "'\\", "`a``", "/*", "$`", "$", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		got, ok := unwind(query, knownNames)
		if ok && !strings.Contains(query, "$") && !strings.Contains(got, strings.TrimRight(query, "; \t\r\n")) {
			t.Errorf("%q, which has no parameter, became %q", query, got)
		}
	})
}

// The runner has response connected, so it runs each record's query by itself.
func TestOneQueryForAGroupDoesWhatOneForEachRecordDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(8, 4))
	var content []byte
	for range 300 {
		content = fmt.Appendf(content, `{"a":%d,"b":%d}`, random.IntN(20), random.IntN(20))
	}
	for _, query := range []string{
		"MERGE (n:LABEL {id: $row.a}) ON CREATE SET n.seen = [$row.b] ON MATCH SET n.seen = n.seen + $row.b",
		"MERGE (n:LABEL {id: $row.a}) MERGE (m:LABEL {id: $row.b}) MERGE (n)-[:R]->(m) SET n.seen = coalesce(m.seen, 0) + 1",
		"OPTIONAL MATCH (old:LABEL {id: $row.a}) DELETE old MERGE (n:LABEL {id: $row.b}) SET n.seen = coalesce(n.seen, 0) + $row.a",
		"CREATE (n:LABEL {id: $row.a, seen: 100 / ($row.a - 7)})", // some records are refused
		"CREATE (n:LABEL $row) SET n.id = n.a, n.seen = n.b",      // only a parameter can stand there
	} {
		const state = "MATCH (n:LABEL) RETURN n.id, n.seen, COUNT { (n)-->() } ORDER BY n.id, n.seen"
		each, together := newGraph(t), newGraph(t)
		r := each.runner(ExecuteQueryRecord, props{scriptKey: query, "row": "/"}).Send(string(content))
		err := together.loaderOf(content, query)().Wait()
		if refused := len(r.All(flowfile.Failure)) > 0; refused != (err != nil) || refused != strings.Contains(query, "/") {
			t.Errorf("%s: refused: %v, and the run gives %v", query, refused, err)
		}
		together.want(state, each.rows(state))
	}
}

func TestAGroupTakesOneQuery(t *testing.T) {
	g := newGraph(t)
	g.loader(groupSize, "CREATE (:LABEL {at: datetime.statement()})")().Succeed()
	g.want("MATCH (n:LABEL) RETURN count(n), count(DISTINCT n.at)", fmt.Sprintf("[%d 1]", groupSize))
}

func TestLargeRecordsMakeSmallGroups(t *testing.T) {
	g := newGraph(t)
	large := `{"text":"` + strings.Repeat("x", 1<<20) + `"}`
	g.runner(ExecuteQueryRecord, props{scriptKey: "RETURN 1 / 0"}).Send(large+large).Want(flowfile.Failure, 2)
}
