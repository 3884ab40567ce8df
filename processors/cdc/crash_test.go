package cdc

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/testdb"
	"github.com/millrace/millrace/internal/testserver"
)

// A job is `millrace run` of a flow that brings a source's table t to a target.
type job struct {
	flow, dataDir string
	parameters    map[string]string
}

func followJob(t testing.TB, from source, to *testdb.Database) job {
	return job{"../../examples/follow-tables.yaml", t.TempDir(), map[string]string{
		"from": from.URL, "from.password": from.Password, "to": to.URL, "to.password": to.Password,
	}}
}

func captureJob(t testing.TB, from source, to *testdb.Database) job {
	to.Exec(churnTable)
	if from.server == "postgres" {
		from.Exec("CREATE PUBLICATION everything FOR TABLE t")
		return job{"testdata/from-postgres.yaml", t.TempDir(), map[string]string{"from": from.URL, "to": to.URL, "user": to.User, "password": to.Password}}
	}
	return job{"testdata/from-mysql.yaml", t.TempDir(), map[string]string{
		"hosts": from.Address, "database": from.Name, "gtid": strconv.FormatBool(from.server == "mysql"), "to": to.URL, "user": to.User, "password": to.Password,
	}}
}

func (j job) run(t testing.TB) *testserver.Process {
	return testserver.Run(t, j.flow, j.dataDir, j.parameters, "--timeout", "3m", "--blocked-after", "2m")
}

// Every row is inserted under a key of its own, so a change that came twice would be refused, and one that was lost would show.
func TestKillsLoseAndDoubleNothing(t *testing.T) {
	const rounds = 12
	for _, c := range []struct {
		name, server string
		job          func(testing.TB, source, *testdb.Database) job
	}{
		{"follow", "mariadb", followJob}, {"follow", "mysql", followJob}, {"follow", "postgres", followJob},
		{"capture", "mariadb", captureJob}, {"capture", "mysql", captureJob}, {"capture", "postgres", captureJob},
	} {
		t.Run(c.name+" "+c.server, func(t *testing.T) {
			from, to := newSource(t, c.server), newSource(t, "postgres").Database
			from.Exec(churnTable)
			job, random, last, kills := c.job(t, from, to), rand.New(rand.NewPCG(3, 3)), 0, 0
			job.run(t).Succeed()
			var usual time.Duration
			for round := range rounds {
				if round == 2 {
					from.Exec("TRUNCATE TABLE t")
				}
				from.Exec(fmt.Sprintf("INSERT INTO t SELECT %d + n, 0, 'bulk' FROM %s", last, from.series(10_000)))
				last += 10_000
				for range 30 {
					from.Exec(churn(random, &last))
				}
				p := job.run(t)
				if round == 0 {
					usual = p.Succeed()
					continue
				}
				time.Sleep(usual/4 + time.Duration(random.Int64N(int64(usual))))
				if server, crashes := map[int]string{4: c.server, 8: "postgres"}[round]; crashes {
					testserver.Do(t, "kill", server)
					testserver.Do(t, "start", server)
				}
				if p.Kill() {
					kills++
				}
			}
			// The first run finishes the one that was killed, and the second takes what came after that began.
			_ = job.run(t).Wait()
			job.run(t).Succeed()
			wantSame(t, from, to, churnRows)
			if t.Logf("%d kills, %d rows", kills, last); kills == 0 {
				t.Error("no kill found the process alive")
			}
		})
	}
}

func TestGoesOnAfterItsServerWasKilled(t *testing.T) {
	each(t, []string{"mariadb", "postgres"}, func(t *testing.T, from source) {
		to := testdb.Postgres(t)
		from.Exec(churnTable)
		capture, follow := from.capture(t, props{"Table Name Pattern": "t"}), from.follow(t, to, nil).Trigger()
		from.Exec("INSERT INTO t (id) VALUES (1)")
		capture.Trigger()
		catchUp(t, follow)
		from.Exec("INSERT INTO t (id) VALUES (2)")
		testserver.Do(t, "kill", from.server)
		captureErr, followErr := capture.Try(), follow.Try()
		testserver.Do(t, "start", from.server)
		wantError(t, captureErr, from.Address)
		wantError(t, followErr, from.Address)
		from.Exec("INSERT INTO t (id) VALUES (3)")
		capture.Trigger().Want(flowfile.Success, 3)
		catchUp(t, follow)
		wantSame(t, from, to, churnRows)
	})
}

func TestAHugeTransactionNeedsLittleMemory(t *testing.T) {
	const rows, noteSize, limit = 100_000, 3000, 150 << 20
	for _, c := range []struct {
		server string
		job    func(testing.TB, source, *testdb.Database) job
	}{{"mariadb", captureJob}, {"mysql", followJob}, {"postgres", followJob}} {
		t.Run(c.server, func(t *testing.T) {
			from, to := newSource(t, c.server), testdb.Postgres(t)
			from.Exec(strings.Replace(churnTable, "varchar(200)", "text", 1))
			job := c.job(t, from, to)
			job.run(t).Succeed()
			to.Exec("ALTER TABLE t ALTER note TYPE text")
			if c.server == "mysql" {
				from.Exec("SET binlog_transaction_compression = ON")
			}
			from.Exec(fmt.Sprintf("INSERT INTO t SELECT n, 0, REPEAT('x', %d) FROM %s", noteSize, from.series(rows)))
			p := job.run(t)
			p.Succeed()
			wantList(t, to.Rows("SELECT count(*), sum(length(note)) FROM t"), fmt.Sprint(rows, "|", rows*noteSize))
			if t.Logf("%d MB at the peak, for a transaction of %d MB", p.PeakRSS()>>20, rows*noteSize>>20); p.PeakRSS() > limit {
				t.Error("that is too much")
			}
		})
	}
}

// writeRound makes 1,000 changes in three transactions: it inserts, updates half of those rows, and deletes some older ones.
func writeRound(ctx context.Context, from source, round int) error {
	conn, err := from.Pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	first, rows := round*600, make([]string, 600)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, %d, 'order %[1]d, paid by card')", first+i, round)
	}
	for _, statement := range []string{
		"INSERT INTO t VALUES " + strings.Join(rows, ","),
		fmt.Sprintf("UPDATE t SET note = 'shipped' WHERE id BETWEEN %d AND %d", max(first-600, 0), max(first-600, 0)+299),
		fmt.Sprintf("DELETE FROM t WHERE id BETWEEN %d AND %d", first, first+99),
	} {
		_, failure := conn.Exec(ctx, statement)
		err = cmp.Or(err, failure)
	}
	return err
}

// BenchmarkFollow has `millrace serve` follow 20,000 changes a second into PostgreSQL. The lag is the age of the
// oldest round that the target lacks. Then it times the catching up on a backlog.
func BenchmarkFollow(b *testing.B) {
	const rounds, period = 140, 50 * time.Millisecond
	for _, server := range allServers {
		b.Run(server, func(b *testing.B) {
			from, to := newSource(b, server), newSource(b, "postgres").Database
			from.Exec(churnTable)
			job := followJob(b, from, to)
			job.run(b).Succeed()
			serving := job.serve(b)
			time.Sleep(3 * time.Second) // The load comes after a quiet spell.
			written, started := make(chan time.Time, rounds), time.Now()
			go func() {
				defer close(written)
				for round := range rounds {
					time.Sleep(time.Until(started.Add(time.Duration(round) * period)))
					at := time.Now()
					if err := writeRound(b.Context(), from, round); err != nil {
						b.Error(err)
						return
					}
					written <- at
				}
			}()
			var worst, total time.Duration
			applied := -1
			for round := range rounds {
				at := <-written
				for ; applied < round; time.Sleep(10 * time.Millisecond) {
					if newest := to.Rows("SELECT n FROM t ORDER BY id DESC LIMIT 1"); len(newest) > 0 {
						applied, _ = strconv.Atoi(newest[0])
					}
					if !serving.Running() || time.Since(at) > time.Minute {
						b.Fatal(serving.Output())
					}
				}
				worst, total = max(worst, time.Since(at)), total+time.Since(at)
			}
			b.ReportMetric(rounds*1000/time.Since(started).Seconds(), "changes/s")
			b.ReportMetric(float64(worst.Milliseconds()), "worst-lag-ms")
			b.ReportMetric(float64(total.Milliseconds()/rounds), "mean-lag-ms")
			serving.Kill()
			_ = job.run(b).Wait() // It finishes the run that was killed.
			for round := range rounds {
				if err := writeRound(b.Context(), from, rounds+round); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(rounds*1000/job.run(b).Succeed().Seconds(), "backlog-changes/s")
			wantSame(b, from, to, churnRows)
		})
	}
}

// BenchmarkCapture times JSON events, a FlowFile for each and a thousand to one.
func BenchmarkCapture(b *testing.B) {
	for _, server := range []string{"mariadb", "postgres"} {
		for _, perFile := range []string{"1", "1000"} {
			b.Run(server+" "+perFile, func(b *testing.B) {
				const rows = 50_000
				from := newSource(b, server)
				from.Exec(churnTable)
				r := from.capture(b, props{"Events Per FlowFile": perFile})
				from.Exec(fmt.Sprintf("INSERT INTO t SELECT n, n, 'paid by card' FROM %s", from.series(rows)))
				started := time.Now()
				r.Trigger()
				b.ReportMetric(float64(r.Counter(flowfile.RowsRead))/time.Since(started).Seconds(), "changes/s")
			})
		}
	}
}
