package hive

import (
	"bufio"
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/thrift"
)

// imitation answers calls as Impala's source says that it does, and notes the statements.
type imitation struct {
	statements []string
	discarded  int64
	// old has no CloseImpalaOperation.
	old bool
}

func (*imitation) Close() error { return nil }

func (m *imitation) roundTrip(_ context.Context, request []byte, read func(*bufio.Reader) error) error {
	const reply, exception, kindAt, unknownMethod = 2, 3, 3, 1
	sequence, kind := int32(thrift.Signed(request[8+request[7]:][:4])), byte(reply)
	method, answer := string(request[8:][:request[7]]), thrift.Struct{1: thrift.Struct{1: int32(0)}}
	result := thrift.Struct{0: answer}
	switch {
	case method == "ExecuteStatement":
		m.statements, answer[2] = append(m.statements, string(request)), thrift.Struct{}
	case method == "GetOperationStatus":
		answer[2] = int32(finished)
	case method == "CloseImpalaOperation" && m.old:
		kind, result = exception, thrift.Struct{1: "Invalid method name", 2: int32(unknownMethod)}
	case method == "CloseImpalaOperation":
		answer[2] = thrift.Struct{2: m.discarded}
	}
	encoded, err := thrift.AppendCall(nil, method, sequence, result)
	if err != nil {
		return err
	}
	encoded[kindAt] = kind
	return read(bufio.NewReader(&net.Buffers{encoded}))
}

func (m *imitation) session(variables ...string) *session {
	return &session{settings: &settings{variables: variables}, transport: m, product: impala}
}

func TestImpalasOptionsAreQuoted(t *testing.T) {
	m := new(imitation)
	if err := m.session("REQUEST_POOL=root.etl", "TIMEZONE='Europe/Paris'").configure(t.Context()); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(m.statements[0], `SET REQUEST_POOL="root.etl"`) || !strings.Contains(m.statements[1], `SET TIMEZONE="Europe/Paris"`) {
		t.Errorf("got %q", m.statements)
	}
}

func TestRowsThatKuduDiscardsAreAFailure(t *testing.T) {
	send := func(m *imitation) error {
		c := m.session()
		batch := &insert{session: c, rows: []byte("(1),(1),"), starts: []int{0, 4, 8}}
		err := batch.Send(t.Context(), 0, 2)
		if c.Broken() {
			t.Error("the connection is given up")
		}
		return err
	}
	wantError(t, send(&imitation{discarded: 1}), "discarded 1 of 2 rows")
	for _, m := range []*imitation{{}, {old: true}} {
		if err := send(m); err != nil {
			t.Errorf("%+v: %v", m, err)
		}
	}
}

func TestKuduAndIcebergHoldMicroseconds(t *testing.T) {
	for _, handler := range []string{"org.apache.hadoop.hive.kudu.KuduStorageHandler  ", "org.apache.iceberg.mr.hive.HiveIcebergStorageHandler"} {
		columns := impala.columnsIn([][]string{
			{"at", "timestamp", ""}, {"note", "string", ""}, {"# Detailed Table Information", "", ""},
			{"", "storage_handler     ", handler}, {"SerDe Library:", "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe", ""},
		})
		if err := columns[1].Type.Check(record.String("a\nb")); columns[0].Type.Scale != 6 || err != nil {
			t.Errorf("%s: got %d digits and %v", handler, columns[0].Type.Scale, err)
		}
	}
}

func TestANameCannotBecomeSQLInImpala(t *testing.T) {
	for name, refused := range map[string]bool{`a\`: true, "a` string, `b": true, "plain": false} {
		statement := hiveDialect{}.CreateSQL(dialect.TableName{Name: "t"}, []dialect.Column{{Name: name}, {Name: "last"}}, nil)
		if _, err := new(imitation).session().Exec(t.Context(), statement+` COMMENT 'a \\ is text here'`, nil); (err != nil) != refused {
			t.Errorf("%s: got %v", statement, err)
		}
	}
}

func TestEachDriversTimeoutsKeepTheirUnit(t *testing.T) {
	for address, want := range map[string][2]time.Duration{
		"//h/;connectTimeout=5000;socketTimeout=60000": {5 * time.Second, time.Minute},
		"//h/;LoginTimeout=5;SocketTimeout=60":         {5 * time.Second, time.Minute},
		"//h/;AuthMech=3;socketTimeout=60":             {30 * time.Second, time.Minute},
	} {
		s := settings{port: "1", service: "hive"}
		if err := s.parse(address, database.Login{}); err != nil || [2]time.Duration{s.connectTimeout, s.socketTimeout} != want {
			t.Errorf("%s: got %s and %s, %v", address, s.connectTimeout, s.socketTimeout, err)
		}
	}
}
