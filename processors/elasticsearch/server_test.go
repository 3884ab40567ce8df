package elasticsearch

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testserver"
	records "github.com/millrace/millrace/processors/record"
)

const server = "http://127.0.0.1:29200"

type props = flowtest.Props

func with(base props, more ...props) props {
	for _, some := range more {
		maps.Copy(base, some)
	}
	return base
}

func services(client props) []flowtest.Option {
	return []flowtest.Option{
		flowtest.Service("es", ElasticSearchClientServiceImpl, client), flowtest.Service("in", records.JSONTreeReader, nil),
		flowtest.Service("out", records.JSONRecordSetWriter, props{"Suppress Null Values": "always-suppress"}),
	}
}

func recordPutter(t testing.TB, client, more props) *flowtest.Runner {
	all := props{"Client Service": "es", "Index": "things", "Record Reader": "in", "Result Record Writer": "out"}
	return flowtest.New(t, PutElasticsearchRecord, with(all, more), services(client)...)
}

func jsonPutter(t testing.TB, client, more props) *flowtest.Runner {
	return flowtest.New(t, PutElasticsearchJson, with(props{"Client Service": "es", "Index": "things"}, more), services(client)...)
}

// An index is one test's own, in which n is a number.
type index struct {
	t    testing.TB
	name string
}

func newIndex(t testing.TB) index {
	testserver.Need(t)
	x := index{t, fmt.Sprintf("test-%d", time.Now().UnixNano())}
	x.call(http.MethodPut, "", `{"settings":{"number_of_replicas":0},"mappings":{"properties":{"n":{"type":"long"}}}}`)
	t.Cleanup(func() { x.call(http.MethodDelete, "", "") })
	return x
}

func (x index) call(method, path, body string) string {
	x.t.Helper()
	request, _ := http.NewRequest(method, server+"/"+x.name+path, strings.NewReader(body)) //nolint:noctx // It also runs after the test.
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		x.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusNotFound {
		return ""
	}
	return string(text)
}

func (x index) want(id, source string) {
	x.t.Helper()
	if got := x.call(http.MethodGet, "/_source/"+id, ""); got != source {
		x.t.Errorf("document %s is %s, want %s", id, got, source)
	}
}

func (x index) wantCount(count int) {
	x.t.Helper()
	x.call(http.MethodPost, "/_refresh", "")
	if got := x.call(http.MethodGet, "/_count", ""); !strings.HasPrefix(got, fmt.Sprintf(`{"count":%d,`, count)) {
		x.t.Errorf("%s, want %d", got, count)
	}
}

func (x index) records(more props) *flowtest.Runner {
	return recordPutter(x.t, props{"HTTP Hosts": server}, with(props{"Index": x.name, "ID Record Path": "/id"}, more))
}

func (x index) json(more props) *flowtest.Runner {
	return jsonPutter(x.t, props{"HTTP Hosts": server, "Enable Compression": "true"}, with(props{"Index": x.name}, more))
}

func numbered(from, count int) string {
	var text strings.Builder
	for i := from; i < from+count; i++ {
		fmt.Fprintf(&text, `{"id":%d,"n":%[1]d,"name":"customer number %[1]d"}`+"\n", i)
	}
	return text.String()
}

func TestRecordsAreWrittenExactlyAndChangedInOrder(t *testing.T) {
	x := newIndex(t)
	r := x.records(props{"Index Operation Record Path": "/op", "Timestamp Value": "1714558830000"})
	r.Send(`[{"id":"a","n":9007199254740993,"price":12345678901234567890.12,"note":"é\n\"","empty":""},
		{"id":"b","n":1},{"id":"b","op":"update","note":"new"},{"id":"c","op":"upsert","n":3},
		{"id":"d","n":4},{"id":"d","op":"delete"},{"id":"never","op":"DELETE"}]`)
	r.Want(original, 1)[0].WantAttr(successCountAttribute, "7").WantAttr(errorCountAttribute, "0")
	const at = `{"@timestamp":1714558830000,`
	x.want("a", at+`"n":9007199254740993,"price":12345678901234567890.12,"note":"é\n\""}`)
	x.want("b", at+`"n":1,"note":"new"}`)
	x.want("c", at+`"n":3}`)
	x.want("d", "")
}

func TestRefusedRecordsArePartedByKind(t *testing.T) {
	x := newIndex(t)
	r := x.records(props{
		"Index Operation": "create", "Index Operation Record Path": "/op", "Batch Size": "2",
		"Group Results by Bulk Error Type": "true", "Output Error Responses": "true", "Treat Not Found as Success": "false",
	}).Send(`[{"id":"1","n":1},{"id":"2","n":"two"},{"id":"1","n":3},{"id":"4","n":4},{"id":"5","op":"delete"}]`)
	r.Want(successful, 1)[0].WantContent(`[{"id":"1","n":1},{"id":"4","n":4}]`)
	for i, want := range [][2]string{{`[{"id":"2","n":"two"}]`, "mapper_parsing"}, {`[{"id":"1","n":3}]`, "version_conflict"}, {`[{"id":"5","op":"delete"}]`, notFound}} {
		if got := r.Want(refused, 3)[i].WantContent(want[0]).Attributes[bulkErrorAttribute]; !strings.Contains(got, want[1]) {
			t.Errorf("%s lacks %s", got, want[1])
		}
	}
	r.Want(errorResponses, 1)[0].WantAttr(errorCountAttribute, "3")
	x.wantCount(2)
}

func TestJSONInEachFormat(t *testing.T) {
	x := newIndex(t)
	r := x.json(props{"Identifier Attribute": "id"})
	r.Enqueue("{\n \"price\": 1.10, \"gone\": {\"a\": null}}", flowtest.Attrs{"id": "single"}).Enqueue(`{"n":1} {"n":2}`).Enqueue(`{"n":"x"}`).Run()
	r.Want(successful, 1)
	r.Want(failure, 1)
	r.Want(refused, 1)[0].WantContent(`{"n":"x"}`).WantReason("mapper_parsing")
	x.want("single", `{"price":1.10}`)

	r = x.json(props{"Input Content Format": jsonArrays, "Field Path Mode": "Nested Field Path", "Identifier Field": `meta/a\/b`,
		"Retain Identifier Field": "false", "Timestamp Field": "when", "Output Bulk Request": "true"})
	r.Send(`[{"meta":{"a/b":7},"when":5,"kept":null}] [{"n":"x"}]`)
	r.Want(refused, 1)[0].WantContent(`{"n":"x"}` + "\n")
	r.Want(bulkRequest, 1)[0].WantAttr(operationCountAttribute, "2")
	x.want("7", `{"when":5,"kept":null,"@timestamp":5}`)
	x.wantCount(2)
}

func TestARequestThatIsRefusedWholeFailsOnlyItsFlowFile(t *testing.T) {
	x := newIndex(t)
	r := x.json(props{"Identifier Attribute": "id"})
	r.Enqueue(`{}`).Enqueue(`{}`, flowtest.Attrs{"id": strings.Repeat("x", 600)}).Enqueue(`{}`).Run()
	r.Want(successful, 2)
	x.wantCount(2)
}

func TestNiFi1Processors(t *testing.T) {
	x := newIndex(t)
	r := flowtest.New(t, PutElasticsearchHttp, props{"elasticsearch-http-url": server, "put-es-index": x.name, "put-es-id-attr": "id", "refresh": "true"})
	r.Enqueue(`{"n":1,"kept":null}`, flowtest.Attrs{"id": "a"}).Enqueue(`{"n":"x"}`).Run().Want(flowfile.Success, 1)
	r.Want(failure, 1)[0].WantReason("failed to parse field [n]")
	x.want("a", `{"n":1,"kept":null}`)

	r = flowtest.New(t, PutElasticsearchHttpRecord, props{
		"elasticsearch-http-url": server, "put-es-record-index": x.name, "put-es-record-id-path": "/id",
		"put-es-record-record-reader": "in", "put-es-record-record-writer": "out",
	}, services(props{"HTTP Hosts": server})...).Send(`[{"id":"b","n":2},{"id":"c","n":"x"}]`)
	r.Want(flowfile.Success, 1)[0].WantContent(`[{"id":"b","n":2}]`).WantAttr("record.count", "1")
	r.Want(failure, 1)[0].WantContent(`[{"id":"c","n":"x"}]`).WantAttr(failureCountAttribute, "1")
	x.want("b", `{"id":"b","n":2}`)
}

func TestNothingIsDroppedWhileTheServerIsDown(t *testing.T) {
	x := newIndex(t)
	r := x.records(nil).Send(numbered(0, 500))
	testserver.Do(t, "kill")
	down := r.Enqueue(numbered(500, 500)).Try()
	testserver.Do(t, "start")
	if down == nil || r.Queued() != 1 {
		t.Fatalf("with the server down: %v, and %d queued", down, r.Queued())
	}
	r.Run().Want(original, 2)
	x.wantCount(1000)
}

func BenchmarkRecords(b *testing.B) {
	for _, count := range []int{100, 100_000} {
		x, content := newIndex(b), numbered(0, count)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				x.records(props{"Batch Size": "5000"}).Send(content).Want(original, 1)
			}
		})
		x.wantCount(count)
	}
}
