package http

import (
	"bytes"
	"mime/multipart"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testcert"
	"github.com/millrace/millrace/processors/record"
)

func listener(t testing.TB, more props, options ...flowtest.Option) (r *flowtest.Runner, address string) {
	port := freePort()
	return flowtest.New(t, ListenHTTP, with(props{"Hostname": "127.0.0.1", "Listening Port": port, "Base Path": "in"}, more), options...).Run(), "127.0.0.1:" + port
}

type reply struct {
	status int
	header http.Header
	body   string
}

func ask(transport http.RoundTripper, method, url, body string, header ...string) reply {
	request := must(http.NewRequest(method, url, strings.NewReader(body)))
	for i := 0; i < len(header); i += 2 {
		request.Header[header[i]] = []string{header[i+1]}
	}
	response := must(transport.RoundTrip(request)) //nolint:bodyclose // the linter does not see through must
	defer response.Body.Close()
	return reply{response.StatusCode, response.Header, bodyOf(response.Body)}
}

func post(url, body string, header ...string) int {
	return ask(http.DefaultTransport, http.MethodPost, url, body, header...).status
}

func TestListenHTTP(t *testing.T) {
	health := freePort()
	r, address := listener(t, props{"HTTP Headers to receive as Attributes (Regex)": "X-GitHub-.*", "Return Code": "202", "health-check-port": health})
	url := "http://" + address + "/in"
	for _, event := range []string{"first", "on the same connection"} {
		equal(t, post(url, "data", "X-GitHub-Event", event, "filename", "a.txt", "X-Other", "1"), 202)
		r.One(flowfile.Success).WantContent("data").WantAttr("X-GitHub-Event", event).WantAttr("filename", "a.txt").WantNoAttr("X-Other").
			WantAttr("restlistener.request.uri", "/in").WantAttr("restlistener.remote.user.dn", "none")
		r.Clear()
	}
	equal(t, must(fetchText("http://127.0.0.1:"+health+"/in/healthcheck")), "OK")
	equal(t, post("http://127.0.0.1:"+health+"/in", ""), 404)
	equal(t, post(url+"ner", ""), 404)
	equal(t, ask(http.DefaultTransport, "GET", url, "").status, 405)
	equal(t, post(url, "", "filename", "../a"), 400)
	equal(t, post(url, "not gzip at all", "Content-Encoding", "gzip"), 400)
	equal(t, post(url, "", "X-Large", strings.Repeat("a", 20<<10)), 431)
	r.Want(flowfile.Success, 0)
}

func form(content string) (body, contentType string) {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	_ = writer.WriteField("note", "n")
	say(must(writer.CreateFormFile("file", "../a.csv")), content)
	_ = writer.Close()
	return out.String(), writer.FormDataContentType()
}

func TestListenHTTPTakesAFormWholeOrNotAtAll(t *testing.T) {
	r, address := listener(t, props{"Multipart Request Max Size": "1 KB"})
	body, contentType := form("a,b")
	equal(t, post("http://"+address+"/in", body[:len(body)-20], "Content-Type", contentType), 400)
	equal(t, post("http://"+address+"/in", body, "Content-Type", contentType), 200)
	body, contentType = form(strings.Repeat("a", 2000))
	equal(t, post("http://"+address+"/in", body, "Content-Type", contentType), 413)
	r.Want(flowfile.Success, 2)[1].WantContent("a,b").WantAttr("http.multipart.filename", "a.csv").WantAttr("http.multipart.fragments.total.number", "2")
}

func TestListenHTTPBoundsItsClients(t *testing.T) {
	r, address := listener(t, props{"Client Timeout": "200 ms", "Maximum Request Size": "2 MB"})
	for sent, want := range map[string]string{
		"POST /in HTTP/1.1\r\nHost: a\r\n":                                 "",
		"POST /in HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf":    "HTTP/1.1 408",
		"POST /other HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf": "",
		"POST /in HTTP/1.1\r\nHost: a\r\nContent-Length: 9000000\r\n\r\n":  "HTTP/1.1 413",
	} {
		conn := must(net.Dial("tcp", address))
		say(conn, sent)
		got := bodyOf(conn)
		if strings.HasPrefix(got, "HTTP/1.1 404") && strings.Contains(sent, "/other") {
			got = "" // its deadlines for reading and writing fall together, so the refusal may still go out
		}
		equal(t, got[:min(len(got), 12)], want)
		_ = conn.Close()
	}
	equal(t, post("http://"+address+"/in", string(bomb()[:100<<10]), "Content-Encoding", "gzip"), 413)
	conn := must(net.Dial("tcp", address))
	defer conn.Close()
	say(conn, "POST /in HTTP/1.1\r\nHost: a\r\nConnection: close\r\nContent-Encoding: gzip\r\nContent-Length: 2\r\n\r\nno")
	equal(t, strings.Contains(bodyOf(conn), "body is cut short"), true)
	r.Want(flowfile.Success, 0)
}

func TestListenHTTPConvertsRecords(t *testing.T) {
	r, address := listener(t, props{"Record Reader": "in", "Record Writer": "out"},
		flowtest.Service("in", record.JSONTreeReader, nil), flowtest.Service("out", record.CSVRecordSetWriter, nil))
	equal(t, post("http://"+address+"/in", `[{"a":1}]`), 200)
	equal(t, post("http://"+address+"/in", `[{"a":`), 400)
	r.One(flowfile.Success).WantContent("a\n1\n")
}

func TestListenHTTPChecksCertificates(t *testing.T) {
	server, client := testcert.New(t, "server"), testcert.New(t, "client")
	for _, versions := range []string{"HTTP_1_1", "H2"} {
		known := &http.Transport{TLSClientConfig: client.Config(server), ForceAttemptHTTP2: true}
		r, address := listener(t, props{tlsKey: "tls", "HTTP Protocols": versions, "Authorized DN Pattern": "CN=client, .*"}, pemService(server, client))
		equal(t, ask(known, "POST", "https://"+address+"/in", "a").status, 200)
		r.One(flowfile.Success).WantAttr("restlistener.remote.user.dn", "CN=client, O=Example")
		known.CloseIdleConnections()
	}
	anonymous := &http.Transport{TLSClientConfig: client.Config(server)}
	anonymous.TLSClientConfig.Certificates = nil
	_, address := listener(t, props{tlsKey: "tls", "Client Authentication": "WANT", "Authorized DN Pattern": "CN=client, .*"}, pemService(server, client))
	equal(t, ask(anonymous, "POST", "https://"+address+"/in", "a").status, 403)
	_, address = listener(t, props{tlsKey: "tls"}, pemService(server, client))
	if response, err := anonymous.RoundTrip(must(http.NewRequest(http.MethodPost, "https://"+address+"/in", nil))); err == nil {
		_ = response.Body.Close()
		t.Error("a client without a certificate got an answer")
	}
}

func TestListenHTTPHoldsUntilConfirmed(t *testing.T) {
	r, address := listener(t, nil)
	held := ask(http.DefaultTransport, "POST", "http://"+address+"/in", "a", "x-prefer-acknowledge-uri", "true")
	equal(t, held.status, 303)
	equal(t, post("http://"+address+"/in", "never confirmed", "x-prefer-acknowledge-uri", "true"), 303)
	r.Want(flowfile.Success, 0)
	for _, want := range []int{200, 404} {
		equal(t, ask(http.DefaultTransport, "DELETE", "http://"+address+held.header.Get("Location"), "").status, want)
	}
	r.Restart().One(flowfile.Success).WantContent("a")
}

func TestPostHTTP(t *testing.T) {
	for _, more := range []props{
		{"Send as FlowFile": "true", "Compression Level": "1"},
		{"Attributes to Send as HTTP Headers (Regex)": "kind", "Compression Level": "9", "Max Data to Post per Second": "1 MB"},
	} {
		receiver, address := listener(t, props{"HTTP Headers for Attributes": "kind"})
		r := flowtest.New(t, PostHTTP, with(props{"URL": "http://" + address + "/${to}"}, more))
		r.Enqueue("a", attrs{"to": "in"}).Enqueue("b", attrs{"to": "in", "kind": "k"}).Send("c", attrs{"to": "nowhere"}).Want(flowfile.Success, 2)
		r.One(flowfile.Failure).WantReason("404")
		receiver.Want(flowfile.Success, 2)[1].WantContent("b").WantAttr("kind", "k")
	}
}
