package cdc

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
)

func (j job) serve(t testing.TB, flags ...string) *testserver.Process {
	arguments := append([]string{"serve", j.flow, "--data", j.dataDir, "--listen", "127.0.0.1:0"}, flags...)
	for name, value := range j.parameters {
		arguments = append(arguments, "--param", name+"="+value)
	}
	return testserver.Start(t, testserver.Binary(t), arguments...)
}

func await(t testing.TB, p *testserver.Process, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if !p.Running() || time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s:\n%s", what, p.Output())
		}
	}
}

func TestAChangeAfterAQuietSpellIsPrompt(t *testing.T) {
	for server, newJob := range map[string]func(testing.TB, source, *testdb.Database) job{"mariadb": captureJob, "postgres": followJob} {
		t.Run(server, func(t *testing.T) {
			from, to := newSource(t, server), testdb.Postgres(t)
			from.Exec(churnTable)
			job := newJob(t, from, to)
			job.run(t).Succeed()
			p, lags := job.serve(t), make([]time.Duration, 5)
			for i := range lags {
				time.Sleep(2700 * time.Millisecond) // An ordinary source would by now be early in a pause of a second.
				from.Exec(fmt.Sprintf("INSERT INTO t (id) VALUES (%d)", i))
				written := time.Now()
				await(t, p, "the row", func() bool { return len(to.Rows(churnRows)) > i })
				lags[i] = time.Since(written).Round(time.Millisecond)
			}
			slices.Sort(lags)
			if t.Log(lags); lags[len(lags)/2] > 500*time.Millisecond {
				t.Error("that is too late")
			}
		})
	}
}

func startNATS(t *testing.T) string {
	nats, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	if err != nil {
		t.Fatal(err)
	}
	nats.Start()
	if t.Cleanup(nats.Shutdown); !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	t.Setenv("MILLRACE_KEY", "a key that all nodes share")
	return nats.ClientURL()
}

// eventsJob has the flow of a captureJob put each JSON event's number and first value in the table events.
func eventsJob(t testing.TB, from source, to *testdb.Database) job {
	j := captureJob(t, from, to)
	to.Exec("CREATE TABLE events (number int, id int)")
	original, err := os.ReadFile(j.flow)
	head, _, _ := strings.Cut(strings.Replace(string(original), "        Record Writer: writer\n", "", 1), "    - name: apply\n")
	j.flow = filepath.Join(t.TempDir(), "events.yaml")
	if err == nil {
		err = os.WriteFile(j.flow, []byte(head+`    - {name: pick, type: EvaluateJsonPath, properties: {Destination: flowfile-attribute, id: "$.columns[0].value"}}
    - {name: put, type: PutSQL, properties: {JDBC Connection Pool: warehouse, SQL Statement: "INSERT INTO events VALUES (${cdc.sequence.id}, ${id})"}}
  connections:
    - {source: capture, destination: pick, selectedRelationships: [success]}
    - {source: pick, destination: put, selectedRelationships: [matched]}
`), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestAnotherNodeCarriesOnExactlyOnce(t *testing.T) {
	for _, c := range []struct {
		name, server, table string
		job                 func(testing.TB, source, *testdb.Database) job
	}{
		{"follow", "mariadb", "t", followJob}, {"follow", "postgres", "t", followJob},
		{"events", "mysql", "events", eventsJob}, {"events", "postgres", "events", eventsJob},
	} {
		t.Run(c.name+" "+c.server, func(t *testing.T) {
			from, to, url := newSource(t, c.server), testdb.Postgres(t), startNATS(t)
			from.Exec(churnTable)
			job, dataDirs, last := c.job(t, from, to), []string{t.TempDir(), t.TempDir()}, 0
			start := func(node int) *testserver.Process {
				job.dataDir = dataDirs[node]
				p := job.serve(t, "--cluster", url, "--node-name", fmt.Sprint("node", node))
				await(t, p, "the node to start", func() bool { return strings.Contains(p.Output(), "127.0.0.1") })
				return p
			}
			insert := func(count int) {
				from.Exec(fmt.Sprintf("INSERT INTO t (id) SELECT %d + n FROM %s ORDER BY n", last, from.series(count)))
				last += count
			}
			job.dataDir = dataDirs[0]
			job.run(t).Succeed() // The first node brings this position to the cluster.
			primary, random := start(0), rand.New(rand.NewPCG(4, 4))
			for node := range 2 {
				insert(2)
				await(t, primary, "the primary's rows", func() bool { return len(to.Rows("SELECT FROM "+c.table+" WHERE id = ?", last)) > 0 })
				next := start(1 - node)
				for range 5 {
					insert(1000)
					time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
				}
				primary.Kill()
				primary = next
			}
			insert(2)
			start(1) // It may have FlowFiles in its queues.
			await(t, primary, "every row", func() bool { return to.Rows("SELECT count(DISTINCT id) FROM " + c.table)[0] == fmt.Sprint(last) })
			wantList(t, to.Rows("SELECT count(*) FROM "+c.table), fmt.Sprint(last))
			if c.table == "events" {
				wantList(t, to.Rows("SELECT * FROM events WHERE number + 1 <> id"))
			}
		})
	}
}

func TestRecordsAreRefusedInACluster(t *testing.T) {
	from := newSource(t, "mariadb")
	p := captureJob(t, from, testdb.Postgres(t)).serve(t, "--cluster", startNATS(t))
	testserver.Eventually(t, func() error {
		if !strings.Contains(p.Output(), "in a cluster") {
			return fmt.Errorf("it said %s", p.Output())
		}
		return nil
	})
}
