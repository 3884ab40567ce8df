package database

import (
	"context"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
)

// sqliteBusyTimeout is how long a statement waits for another connection's lock.
const sqliteBusyTimeout = 30 * time.Second

const (
	sqlitePragmas = `cache_size case_sensitive_like defer_foreign_keys foreign_keys journal_mode journal_size_limit
		locking_mode max_page_count mmap_size page_size query_only recursive_triggers secure_delete synchronous temp_store`
	sqliteURIOptions = "cache immutable mode"
)

type sqliteSession struct{ standardSession }

func configureSQLite(address string, login Login) (Endpoint, error) {
	path, query, _ := strings.Cut(address, "?")
	o, err := ParseOptions(query, login.Options)
	if err != nil {
		return Endpoint{}, err
	}
	if strings.HasPrefix(path, ":resource:") {
		return Endpoint{}, &UnsupportedError{What: "jdbc:sqlite::resource:", Hint: "name a file"}
	}
	if path == "" {
		path = ":memory:"
	}
	busyTimeout := o.Duration("busy_timeout", time.Millisecond, sqliteBusyTimeout)
	parameters := url.Values{"_pragma": {"busy_timeout(" + strconv.FormatInt(busyTimeout.Milliseconds(), 10) + ")"}}
	for name := range strings.FieldsSeq(sqlitePragmas) {
		if value, ok := o.Take(name); ok && isWord(value) {
			parameters.Add("_pragma", name+"("+value+")")
		} else if ok {
			o.Refuse(name, "a word or a number")
		}
	}
	if strings.HasPrefix(path, "file:") {
		for name := range strings.FieldsSeq(sqliteURIOptions) {
			if value, ok := o.Take(name); ok {
				parameters.Set(name, value)
			}
		}
	}
	// A deferred transaction that reads before it writes fails at once when
	// another writer came between; an immediate one waits its turn.
	begin := "BEGIN " + o.Choice("transaction_mode", "IMMEDIATE", "DEFERRED", "IMMEDIATE", "EXCLUSIVE")
	if err := o.Finish("user"); err != nil {
		return Endpoint{}, err
	}
	connector, err := sqlite.NewConnector(path + "?" + parameters.Encode())
	if err != nil {
		return Endpoint{}, errors.New("the URL does not name a SQLite file")
	}
	dial := func(ctx context.Context) (Session, error) {
		session, err := dialStandard(ctx, connector, begin)
		if err != nil {
			return nil, err
		}
		return &sqliteSession{session}, nil
	}
	return Endpoint{Target: path, Dial: dial}, nil
}
