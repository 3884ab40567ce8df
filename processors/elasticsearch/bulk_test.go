package elasticsearch

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/testserver"
)

// imitate answers _bulk requests of operations that each have two lines, with the statuses that decide gives.
func imitate(t *testing.T, decide func(r *http.Request, operations [][]string) (whole int, each []int)) props {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		operations := slices.Collect(slices.Chunk(strings.Split(strings.TrimSpace(string(body)), "\n"), 2))
		whole, each := decide(r, operations)
		if each == nil {
			each = slices.Repeat([]int{201}, len(operations))
		}
		var items []string
		for _, status := range each {
			items = append(items, fmt.Sprintf(`{"index":{"status":%d}}`, status))
		}
		w.WriteHeader(whole)
		_, _ = fmt.Fprintf(w, `{"items":[%s]}`, strings.Join(items, ","))
	}))
	t.Cleanup(s.Close)
	return props{"HTTP Hosts": s.URL}
}

func TestABusyServerGetsEachOperationOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var content strings.Builder
	want, got := map[string][]string{}, map[string][]string{}
	for n := range 60 {
		id := random.IntN(40)
		fmt.Fprintf(&content, `{"id":%d,"n":%d}`, id, n)
		head := fmt.Sprintf(`{"index":{"_index":"things","_id":"%d"}}`, id)
		want[head] = append(want[head], fmt.Sprintf(`{"n":%d}`, n))
	}
	client := imitate(t, func(_ *http.Request, operations [][]string) (int, []int) {
		if len(operations) > 6 {
			return http.StatusRequestEntityTooLarge, nil
		} else if random.IntN(10) == 0 {
			return http.StatusTooManyRequests, nil
		}
		each := make([]int, len(operations))
		for i, lines := range operations {
			if each[i] = http.StatusTooManyRequests; random.IntN(8) > 0 {
				each[i], got[lines[0]] = http.StatusCreated, append(got[lines[0]], lines[1])
			}
		}
		return http.StatusOK, each
	})
	recordPutter(t, client, props{"ID Record Path": "/id"}).Send(content.String()).Want(original, 1)[0].WantAttr(successCountAttribute, "60")
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestAServerThatStaysBusyLeadsToRetry(t *testing.T) {
	testserver.Need(t) // only because it is slow
	client := imitate(t, func(*http.Request, [][]string) (int, []int) { return http.StatusOK, []int{http.StatusTooManyRequests} })
	jsonPutter(t, client, nil).Send(`{}`).One(retry).WantReason("stays busy")
}

func TestWholeRefusals(t *testing.T) {
	answering := func(status int, each []int) *flowtest.Runner {
		client := imitate(t, func(*http.Request, [][]string) (int, []int) { return status, each })
		return jsonPutter(t, with(client, props{"Username": "mill", "Password": "mill-secret"}), nil).Enqueue(`{}`)
	}
	answering(http.StatusInternalServerError, nil).Run().One(retry).WantReason("500")
	answering(http.StatusBadRequest, nil).Run().One(failure).WantReason("400")
	for want, r := range map[string]*flowtest.Runner{"password": answering(http.StatusUnauthorized, nil), "did not say": answering(http.StatusOK, []int{})} {
		if err := fmt.Sprint(r.Try()); !strings.Contains(err, want) || strings.Contains(err, "mill-secret") || r.Queued() != 1 {
			t.Errorf("%s, with %d queued; want %q", err, r.Queued(), want)
		}
	}
}

func TestTheRequestCarriesEverySetting(t *testing.T) {
	var got string
	client := imitate(t, func(r *http.Request, operations [][]string) (int, []int) {
		got = fmt.Sprint(r.URL, " ", r.Header["Authorization"], r.Header["X-Own"], r.Header["Es-Security-Runas-User"], operations)
		return http.StatusOK, nil
	})
	closed := httptest.NewServer(nil)
	closed.Close()
	client = props{"HTTP Hosts": closed.URL + ", " + client["HTTP Hosts"], "Path Prefix": "/es", "Authorization Scheme": "API_KEY", "API Key ID": "a", "API Key": "b", "Run As User": "c"}
	const want = `/es/_bulk?pipeline=a%26b [ApiKey YTpi] [1] [c] [[{"update":{"_index":"things","_id":"\"}\n","routing":"r","dynamic_templates":{"n":"t"}}} ` +
		`{"script":{"source":"x"},"scripted_upsert":true,"upsert":{"n":1}}]]`
	shared := props{"Index Operation": "upsert", "pipeline": "a&b", "HEADER:X-Own": "1"}
	jsonPutter(t, client, with(props{
		"Identifier Attribute": "id", "BULK:routing": "r", "Script": "{\n\"source\": \"x\"}", "Scripted Upsert": "true", "Dynamic Templates": `{"n":"t"}`,
	}, shared)).Send(`{"n":1}`, flowtest.Attrs{"id": "\"}\n"}).Want(original, 1)
	fromJSON := got
	recordPutter(t, client, with(props{
		"ID Record Path": "/id", "BULK:routing": "/r", "Script Record Path": "/s", "Scripted Upsert Record Path": "/u", "Dynamic Templates Record Path": "/t",
	}, shared)).Send(`{"n":1,"id":"\"}\n","r":"r","s":{"source":"x"},"u":true,"t":"{\"n\":\"t\"}"}`).Want(original, 1)
	if fromJSON != want || got != want {
		t.Errorf("from JSON    %s\nfrom records %s\nwant         %s", fromJSON, got, want)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	s := httptest.NewTLSServer(nil)
	defer s.Close()
	if err := jsonPutter(t, props{"HTTP Hosts": s.URL}, nil).Enqueue(`{}`).Try(); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
}

func TestTimesLoseNothing(t *testing.T) {
	at := time.Date(2024, 5, 1, 10, 20, 30, 123456000, time.Local)
	times := record.Array([]record.Value{record.FromTime(record.KindTimestamp, at), record.FromTime(record.KindDate, at), record.FromTime(record.KindTime, at)})
	if got := string(new(spelling).append(nil, times)); got != `["2024-05-01 10:20:30.123456","2024-05-01","10:20:30.123456"]` {
		t.Error(got)
	}
	if got := string((&spelling{epoch: true}).append(nil, times.Elements()[0])); got != fmt.Sprintf("%d.456", at.UnixMilli()) {
		t.Error(got)
	}
}

func FuzzUserTextStaysInsideItsLine(f *testing.F) {
	f.Add("a\"}}\n{\"delete\":{", `b\`)
	f.Fuzz(func(t *testing.T, index, id string) {
		o := operation{action: actionIndex, index: index, id: id, more: []member{{id, index}}, document: []byte("{}")}
		if lines := strings.Split(string(o.appendTo(nil)), "\n"); len(lines) != 3 || !json.Valid([]byte(lines[0])) {
			t.Fatalf("%q", lines)
		}
	})
}

func FuzzFieldPathsReadBack(f *testing.F) {
	f.Add(`a/b\`, `\/`)
	f.Fuzz(func(t *testing.T, first, second string) {
		escape := strings.NewReplacer(`\`, `\\`, "/", `\/`).Replace
		if got := splitFieldPath(escape(first) + "/" + escape(second)); !slices.Equal(got, []string{first, second}) {
			t.Fatalf("%q", got)
		}
	})
}

func TestAMalformedOperationIsFoundInFewRequests(t *testing.T) {
	requests := 0
	r := jsonPutter(t, imitate(t, func(_ *http.Request, operations [][]string) (int, []int) {
		if requests++; operations[len(operations)-1][1] == `{"bad":1}` {
			return http.StatusBadRequest, nil
		}
		return http.StatusOK, nil
	}), nil)
	for range 63 {
		r.Enqueue(`{"good":1}`)
	}
	r.Send(`{"bad":1}`).One(failure).WantContent(`{"bad":1}`)
	if r.Want(original, 63); requests > 20 {
		t.Errorf("it took %d requests", requests)
	}
}

func TestAnObjectIsNoIdentifier(t *testing.T) {
	client := imitate(t, func(*http.Request, [][]string) (int, []int) { return http.StatusOK, nil })
	jsonPutter(t, client, props{"Input Content Format": jsonLines, "Identifier Field": "_id", "Retain Identifier Field": "false"}).
		Send(`{"_id":{"$oid":"65f0"}}`).One(failure).WantReason("_id", "not a single value")
}
