package graph

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/flowfile/record"
	services "github.com/millrace/millrace/processors/record"
)

const scriptKey = "Graph Record Script"

func TestRecordsAreParameters(t *testing.T) {
	g := newGraph(t)
	r := g.runner(ExecuteQueryRecord, props{
		scriptKey: "CREATE (n:LABEL {path: $path, tags: $tags, from: $source}) RETURN $all.id AS id", "path": "/name", "tags": "/tags[*]/t", "all": "/",
	})
	r.Send(`[{"id":9007199254740993,"name":"'}) DELETE n //","tags":[{"t":1},{"t":2}]},{"id":2}]`, flowtest.Attrs{"source": "s"})
	r.One(flowfile.Original).WantAttr("source", "s")
	r.Want(response, 2)[0].WantContent("[ {\n  \"id\" : 9007199254740993\n} ]")
	g.want("MATCH (n:LABEL) RETURN n.path, n.tags, n.from ORDER BY n.path", "['}) DELETE n // [1 2] s][<nil> <nil> s]")
}

func TestRecordsKeepTheirTypes(t *testing.T) {
	g := newGraph(t)
	typed := flowtest.Service("typed", services.JSONTreeReader, props{"Schema Access Strategy": "schema-text-property", "Schema Text": `{"type":"record","name":"r","fields":[
		{"name":"f","type":"float"},{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
		{"name":"day","type":{"type":"int","logicalType":"date"}},{"name":"clock","type":{"type":"long","logicalType":"time-micros"}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"local","type":{"type":"long","logicalType":"local-timestamp-micros"}}]}`})
	const row = `{"f":0.1,"price":%s,"day":"1960-05-01","clock":"10:20:30.5","at":"2024-05-01T10:20:30.123456Z","local":"2024-05-01 10:20:30"}`
	r := g.runner(ExecuteQueryRecord, props{"Record Reader": "typed", scriptKey: "CREATE (n:LABEL) SET n = $r", "r": "/"}, typed)
	r.Send(fmt.Sprintf(row+row, "19.90", "12345678901234567890.10")).One(flowfile.Failure).WantReason("record 2", "price", "more digits")
	g.want(`MATCH (n:LABEL) RETURN n.f = 0.1, n.price = 19.9, n.day = date("1960-05-01"), n.clock = localtime("10:20:30.5"),
		n.at = datetime("2024-05-01T10:20:30.123456Z"), n.local = localdatetime("2024-05-01T10:20:30")`, "[true true true true true true]")
}

func TestARefusedRecordFailsAlone(t *testing.T) {
	g := newGraph(t)
	g.rows("CREATE CONSTRAINT FOR (n:LABEL) REQUIRE n.id IS UNIQUE")
	random, seen := rand.New(rand.NewPCG(8, 2)), map[int]bool{}
	var content strings.Builder
	var repeats []string
	for range 2*groupSize + 50 {
		id := random.IntN(100_000)
		if fmt.Fprintf(&content, `{"id":%d}`, id); seen[id] {
			repeats = append(repeats, fmt.Sprintf(`{"id":%d}`, id))
		}
		seen[id] = true
	}
	r := g.runner(ExecuteQueryRecord, props{scriptKey: "CREATE (:LABEL {id: $id})", "id": "/id"}).Send(content.String())
	var failed []string
	for _, f := range r.All(flowfile.Failure) {
		failed = append(failed, strings.Trim(f.WantReason("already exists").Content, "[]"))
	}
	if got, want := strings.Join(failed, ","), strings.Join(repeats, ","); got != want || want == "" {
		t.Errorf("these failed: %s\nwant %s", got, want)
	}
	r.Want(flowfile.Original, 0)
	r.Want(response, len(seen))
	g.want("MATCH (n:LABEL) RETURN count(n)", fmt.Sprintf("[%d]", len(seen)))
}

func TestAFailedCommitIsTracedToItsRecord(t *testing.T) {
	g := newGraph(t)
	g.rows("CREATE (:LABEL {id: 1}), (:LABEL {id: 2})-[:R]->(), (:LABEL {id: 3}), (:LABEL {id: 4})")
	r := g.runner(ExecuteQueryRecord, props{scriptKey: "MATCH (n:LABEL {id: $id}) DELETE n", "id": "/id"})
	r.Send(`{"id":1}{"id":2}{"id":3}{"id":4}`).One(flowfile.Failure).WantContent(`[{"id":2}]`).WantReason("still has relationships")
	g.want("MATCH (n:LABEL) RETURN n.id", "[2]")
}

func TestAQueryMayHaveTransactionsOfItsOwn(t *testing.T) {
	g := newGraph(t)
	r := g.runner(ExecuteQueryRecord, props{scriptKey: "UNWIND $ids AS id CALL (id) { CREATE (:LABEL {id: id}) } IN TRANSACTIONS", "ids": "/ids"})
	r.Send(`{"ids":[1,2]}{"ids":[3]}`).One(flowfile.Original)
	g.want("MATCH (n:LABEL) RETURN n.id ORDER BY n.id", "[1][2][3]")
}

func TestAMalformedQueryIsNotSentForEveryRecord(t *testing.T) {
	g, start := newGraph(t), time.Now()
	g.runner(ExecuteQueryRecord, props{scriptKey: "MERG (n)"}).Send(strings.Repeat(`{"id":1}`, 50*groupSize)).Want(flowfile.Failure, 50)[49].WantReason("MERG")
	if took := time.Since(start); took > 20*time.Second {
		t.Errorf("it took %s", took)
	}
}

func TestAValueThatTheServerCallsASyntaxErrorFailsAlone(t *testing.T) {
	g := newGraph(t)
	r := g.runner(ExecuteQueryRecord, props{scriptKey: "CREATE (:LABEL {day: date($day), name: toUpper($name)})", "day": "/day", "name": "/name"})
	r.Send(`{"day":"soon","name":"a"}{"day":"2024-05-01","name":"b"}{"day":"2024-05-01","name":[1]}{"day":"2024-05-02","name":"d"}`)
	r.One(flowfile.Failure).WantAttr(flowfile.RecordCount, "2")
	g.want("MATCH (n:LABEL) RETURN n.name ORDER BY n.name", "[B][D]")
}

func TestMalformedContentWritesNothing(t *testing.T) {
	g := newGraph(t)
	content := strings.Repeat(`{"id":1}`, 2*groupSize) + `{"id"`
	g.runner(ExecuteQueryRecord, props{scriptKey: "CREATE (:LABEL)"}).Send(content).One(flowfile.Failure).WantContent(content)
	g.want("MATCH (n:LABEL) RETURN count(n)", "[0]")
}

func TestDecimalsAreExactOrRefused(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(8, 3)), 0
	for range 5000 {
		decimal := record.Decimal(random.Int64()>>random.IntN(60), random.IntN(12))
		value, err := parameter(decimal)
		if err != nil {
			if refused++; decimal.Precision() <= 15 {
				t.Fatalf("%s is refused: %v", decimal, err)
			}
			continue
		}
		text := fmt.Sprint(value)
		if double, ok := value.(float64); ok {
			text = strconv.FormatFloat(double, 'f', -1, 64)
		}
		back, _ := record.ParseDecimal(text)
		if back, _ = back.Rescale(decimal.Scale()); !back.Equal(decimal) {
			t.Fatalf("%s became %s", decimal, text)
		}
	}
	if refused == 0 {
		t.Error("no decimal was refused")
	}
}
