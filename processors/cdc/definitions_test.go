package cdc

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/testdb"
)

// rowsOf fires a capture, and gives each event's columns and values.
func rowsOf(t *testing.T, r *flowtest.Runner) (rows []string) {
	t.Helper()
	for _, output := range r.Clear().Trigger().All(flowfile.Success) {
		var event struct{ Columns []struct{ Name, Value any } }
		if err := json.Unmarshal([]byte(output.Content), &event); err != nil {
			t.Fatal(err)
		}
		rows = append(rows, fmt.Sprint(event.Columns))
	}
	return rows
}

func TestValuesNeverGoUnderAnotherColumnsName(t *testing.T) {
	const create, insert, swap = "CREATE TABLE t (a int, b int)", "INSERT INTO t (a, b) VALUES (1, 2)", "ALTER TABLE t MODIFY b int FIRST"
	each(t, mysqlServers, func(t *testing.T, from source) {
		for _, gtids := range []string{"false", "true"} {
			from.Exec("DROP TABLE IF EXISTS t", create)
			own := props{"Use Binlog GTID": gtids}
			informed := from.capture(t, own)
			from.Exec(insert)
			wantList(t, rowsOf(t, informed), "[{a 1} {b 2}]")
			late := from.capture(t, own)
			from.Exec(insert, "FLUSH BINARY LOGS", swap, insert)
			wantList(t, rowsOf(t, informed.Restart()), "[{a 1} {b 2}]", "[{b 2} {a 1}]")
			wantError(t, late.Try(), "binlog_row_metadata=FULL")
		}

		r := from.capture(t, nil)
		from.Exec(insert, "ALTER TABLE t COMMENT 'first'", "ALTER TABLE t ADD c int DEFAULT 3", insert)
		wantList(t, rowsOf(t, r), "[{b 2} {a 1}]", "[{b 2} {a 1} {c 3}]")

		from.set(t, "binlog_row_metadata", "FULL")
		r = from.capture(t, nil)
		from.Exec(insert, "ALTER TABLE t RENAME COLUMN a TO z")
		wantList(t, rowsOf(t, r), "[{b 2} {a 1} {c 3}]")
	})
}

// The catalogue spells an emoji as a question mark.
func TestLabelsBeyondTheCatalogueStayWhole(t *testing.T) {
	from := newSource(t, "mysql")
	from.Exec("CREATE TABLE t (e enum('😀', 'why?', '😢'), s set('a', '👍')) CHARACTER SET utf8mb4")
	r := from.capture(t, nil)
	from.Exec("INSERT INTO t VALUES (1, 3), (2, 1)")
	wantList(t, rowsOf(t, r), "[{e 😀} {s a,👍}]", "[{e why?} {s a}]")
	from.Exec("INSERT INTO t VALUES (3, 1)", "DELETE FROM t")
	wantError(t, r.Try(), "binlog_row_metadata=FULL")
}

func TestMariaDBsHiddenHashIsLeftOut(t *testing.T) {
	for _, metadata := range []string{"NO_LOG", "FULL"} {
		t.Run(metadata, func(t *testing.T) {
			from, to := newSource(t, "mariadb"), testdb.Postgres(t)
			from.set(t, "binlog_row_metadata", metadata)
			from.Exec("CREATE TABLE t (id int PRIMARY KEY, url text UNIQUE)")
			capture, follow := from.capture(t, nil), from.follow(t, to, nil).Trigger()
			from.Exec("INSERT INTO t VALUES (1, 'a')")
			wantList(t, rowsOf(t, capture), "[{id 1} {url a}]")
			catchUp(t, follow)
			wantList(t, to.Rows("SELECT * FROM t"), "1|a")
		})
	}
}

func TestFollowSeesADatabaseDroppedAndMadeAgain(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		const create = "CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY)"
		to := testdb.Postgres(t)
		from.Exec(create, "INSERT INTO t VALUES (1)")
		r := from.follow(t, to, nil).Trigger().Restart()
		from.Exec("DROP DATABASE "+from.Name, "CREATE DATABASE "+from.Name, "USE "+from.Name, create, "INSERT INTO t VALUES (2)")
		catchUp(t, r)
		wantList(t, to.Rows("SELECT * FROM t"), "2")
	})
}

func TestFollowReadsAStatementInItsClientsCharacterSet(t *testing.T) {
	each(t, mysqlServers, func(t *testing.T, from source) {
		to := testdb.Postgres(t)
		from.Exec("CREATE TABLE `é` (id int PRIMARY KEY)", "INSERT INTO `é` VALUES (1)")
		r := from.follow(t, to, nil).Trigger()
		from.Exec("SET NAMES latin1", "TRUNCATE `\xe9`", "SET NAMES utf8mb4")
		catchUp(t, r)
		wantList(t, to.Rows(`SELECT * FROM "é"`))
	})
}

func TestFollowSeesALabelRenamed(t *testing.T) {
	from, to := newSource(t, "postgres"), testdb.SQLite(t)
	from.Exec("CREATE TYPE mood AS ENUM ('glad')", "CREATE TABLE t (id int PRIMARY KEY, m mood)", "INSERT INTO t VALUES (1, 'glad')")
	r := from.follow(t, to, nil).Trigger()
	from.Exec("ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'")
	catchUp(t, r.Restart())
	wantList(t, to.Rows("SELECT m FROM t"), "happy")
}
