package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
)

// settle runs until nothing is queued, and returns the errors on the way.
func settle(t *testing.T, r *flowtest.Runner) (errors string) {
	t.Helper()
	for range 20 {
		if err := r.Try(); err != nil {
			errors += err.Error() + "\n"
		}
		if r.Queued() == 0 {
			return errors
		}
	}
	t.Fatalf("%d FlowFiles stay queued:\n%s", r.Queued(), errors)
	return ""
}

func TestACutAtCommitLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int)")
		proxy := newCommitProxy(t, db)
		written := 0
		for content, r := range map[string]*flowtest.Runner{
			`{"id":%d}`:                 newLoader(t, through(db, proxy.url), nil),
			"INSERT INTO t VALUES (%d)": newPutSQL(t, through(db, proxy.url), nil),
		} {
			for _, restart := range []bool{false, true} {
				for _, how := range []cut{cutBefore, cutAfter, cutThenDelay} {
					for range 3 {
						written++
						r.Enqueue(fmt.Sprintf(content, written))
					}
					proxy.next.Store(int32(how))
					if err := r.Try(); err == nil || !strings.Contains(err.Error(), "no answer to COMMIT") {
						t.Fatalf("cut %d gave %v", how, err)
					}
					if restart {
						r.Restart()
					}
					settle(t, r)
					r.Want(flowfile.Success, 3)
					r.Clear()
					wantTable(t, db, "SELECT count(*), count(DISTINCT id) FROM t", fmt.Sprint(written, "|", written))
				}
			}
		}
	})
}

func TestADatabaseThatIsDown(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int)")
		proxy := newCommitProxy(t, db)
		proxy.down.Store(true)
		if out := newLoader(t, through(db, proxy.url), nil).Send(`{"id":1}`).One(flowfile.Retry).WantReason("connect to"); !out.Penalized {
			t.Error("a retry has no penalty")
		}
		r := newPutSQL(t, through(db, proxy.url), nil).Enqueue("INSERT INTO t VALUES (1)")
		if err := r.Try(); err == nil || !strings.Contains(err.Error(), "connect to") || r.Queued() != 1 {
			t.Fatalf("got %v, with %d queued", err, r.Queued())
		}
		proxy.down.Store(false)
		r.Run().One(flowfile.Success)
		wantTable(t, db, "SELECT * FROM t", "1")
	})
}

func TestAConnectionLostDuringALoadIsRetried(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (id int CHECK (pg_terminate_backend(pg_backend_pid())))")
	newLoader(t, db, nil).Enqueue(`{"id":1}`).Send(`{"id":2}`).Want(flowfile.Retry, 2)[0].WantReason("57P01")
}

func TestALostConnectionIsNamed(t *testing.T) {
	t.Parallel()
	eachServer(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (s text)")
		proxy := newCommitProxy(t, db)
		proxy.hangUpAt.Store("last words")
		newLoader(t, through(db, proxy.url), nil).Send(`{"s":"last words"}`).One(flowfile.Retry).WantReason("the connection to 127.0.0.1", "was lost")
	})
}

func TestARefusedCommitFailsOnlyItsFlowFile(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
	r := newLoader(t, db, nil).Enqueue(`{"id":1}`).Enqueue(`{"id":1,"again":true}`).Enqueue(`{"id":2}`)
	settle(t, r)
	r.One(flowfile.Failure).WantAttr("filename", "input-2").WantReason("commit:", "Key (id)=(1)")
	wantTable(t, db, "SELECT * FROM t ORDER BY id", "1", "2")
	if rows := r.Counter(flowfile.RowsWritten); rows != 2 {
		t.Errorf("%d rows were counted", rows)
	}
}

func TestATriggerThatEndsTheTransaction(t *testing.T) {
	t.Parallel()
	db := testdb.SQLite(t)
	db.Exec("CREATE TABLE t (id int)", "CREATE TRIGGER guard BEFORE INSERT ON t WHEN NEW.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'not two'); END")
	r := newLoader(t, db, nil).Enqueue(`{"id":1}`).Enqueue(`[{"id":4},{"id":2}]`).Enqueue(`{"id":3}`)
	settle(t, r)
	r.One(flowfile.Failure).WantReason("not two")
	wantTable(t, db, "SELECT * FROM t ORDER BY id", "1", "3")
}

func TestRollbackOnFailureKeepsTheOrder(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"InnoDB", "MyISAM"} {
		db := testdb.MySQL(t)
		db.Exec("CREATE TABLE t (id int PRIMARY KEY) ENGINE = "+engine, "INSERT INTO t VALUES (2)")
		r := newLoader(t, db, flowtest.Props{"rollback-on-failure": "true"}).Enqueue(`{"id":1}`).Enqueue(`{"id":2}`).Enqueue(`{"id":3}`)
		for range 3 {
			if err := r.Try(); err == nil || !strings.Contains(err.Error(), "Duplicate entry '2'") {
				t.Fatalf("%s: got %v", engine, err)
			}
		}
		wantTable(t, db, "SELECT * FROM t ORDER BY id", "1", "2")
		db.Exec("DELETE FROM t WHERE id = 2")
		settle(t, r)
		r.Want(flowfile.Success, 3)[2].WantAttr("filename", "input-3")
		wantTable(t, db, "SELECT * FROM t ORDER BY id", "1", "2", "3")
	}
}

func TestCapturedChangesKeepTheirOrder(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (2)")
	event, change := flowtest.Attrs{"cdc.sequence.id": "0"}, flowtest.Attrs{"cdc.sequence.id": "0", "cdc.table": "t"}
	r := newLoader(t, db, nil).Enqueue(`{"id":1}`, change).Enqueue(`{"id":2}`, change).Enqueue(`{"id":3}`, change)
	for range 3 {
		if err := r.Try(); err == nil || !strings.Contains(err.Error(), "duplicate key") {
			t.Fatalf("got %v", err)
		}
	}
	wantTable(t, db, "SELECT * FROM t ORDER BY id", "1", "2")
	db.Exec("DELETE FROM t WHERE id = 2")
	settle(t, r)
	r.Want(flowfile.Success, 3)
	r.Send(`{"id":3}`, event).Want(flowfile.Failure, 1)

	cutOff := newLoader(t, db, flowtest.Props{"Pre-Processing SQL": "SELECT pg_terminate_backend(pg_backend_pid())"})
	cutOff.Send(`{"id":4}`).Want(flowfile.Retry, 1)
	if err := cutOff.Enqueue(`{"id":4}`, event).Try(); err == nil || cutOff.Queued() != 1 {
		t.Errorf("after a lost connection, %d stay queued: %v", cutOff.Queued(), err)
	}
}

func TestWritingWithoutALedger(t *testing.T) {
	t.Parallel()
	db := testdb.Postgres(t)
	db.Exec("CREATE TABLE t (id int)")
	r := newLoader(t, db, flowtest.Props{"Ledger Table": "nowhere.ledger"}).Send(`{"id":1}`).Send(`{"id":2}`)
	r.Want(flowfile.Success, 2)
	if strings.Count(r.Log(), "writing at least once") != 1 || r.Counter(atLeastOnceCounter) != 2 {
		t.Errorf("counted %d, and logged %s", r.Counter(atLeastOnceCounter), r.Log())
	}
	newLoader(t, db, flowtest.Props{"Ledger Table": "nowhere.ledger", "Delivery Guarantee": "Exactly Once"}).
		Send(`{"id":3}`).One(flowfile.Failure).WantReason("cannot happen exactly once", "nowhere")
	newLoader(t, db, flowtest.Props{"Delivery Guarantee": "At Least Once"}).Send(`{"id":4}`).One(flowfile.Success)
	wantTable(t, db, "SELECT sum(id), to_regclass('millrace_ledger') FROM t", "7|")
}

func TestADroppedLedgerIsMadeAgain(t *testing.T) {
	t.Parallel()
	testdb.Each(t, func(t *testing.T, db *testdb.Database) {
		db.Exec("CREATE TABLE t (id int)")
		r := newLoader(t, db, nil).Send(`{"id":1}`)
		db.Exec("DROP TABLE millrace_ledger")
		r.Send(`{"id":2}`).Want(flowfile.Success, 2)
		wantTable(t, db, "SELECT count(*) FROM millrace_ledger", "1")
	})
}
