package database_test

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/millrace/millrace/internal/database"
	"github.com/millrace/millrace/internal/dialect"
	"github.com/millrace/millrace/internal/testdb"
)

// relay passes connections on to a server, and hands out its own end of each.
func relay(t *testing.T, server string) (address string, accepted <-chan *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	ends := make(chan *net.TCPConn, 16)
	go func() {
		for {
			near, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			context.AfterFunc(t.Context(), func() { _ = near.Close() })
			ends <- near
			if far, err := net.Dial("tcp", server); err == nil {
				_ = near.SetKeepAlive(false)
				context.AfterFunc(t.Context(), func() { _ = far.Close() })
				go func() { _, _ = io.Copy(near, far) }()
				go func() { _, _ = io.Copy(far, near) }()
			}
		}
	}()
	return listener.Addr().String(), ends
}

// unplug has a socket drop every packet, as a machine without power does.
func unplug(t *testing.T, conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	if err == nil {
		dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		_ = raw.Control(func(fd uintptr) {
			err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
		})
	}
	if err != nil {
		t.Error(err)
	}
}

func TestADeadServerIsNoticedAndASlowOneIsNot(t *testing.T) {
	database.ShortenSilence(t, 2*time.Second)
	for _, open := range []func(testing.TB) *testdb.Database{testdb.Postgres, testdb.MySQL} {
		db := open(t)
		sleep := map[database.Kind]string{database.PostgreSQL: "SELECT pg_sleep", database.MySQL: "DO sleep"}[db.Pool.Kind()]
		for _, fate := range []string{"dead before the query", "dead during the query", "slow"} {
			t.Run(string(db.Pool.Kind())+" "+fate, func(t *testing.T) {
				t.Parallel()
				address, accepted := relay(t, db.Address)
				config := db.Config()
				config.URL = strings.Replace(db.URL, db.Address, address, 1)
				pool := must(database.Open(config))
				defer pool.Close()
				conn := must(pool.Acquire(t.Context()))
				defer conn.Release()
				end := <-accepted
				for len(accepted) > 0 { // the driver may first have tried TLS
					end = <-accepted
				}
				ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
				defer cancel()
				switch fate {
				case "dead before the query":
					unplug(t, end)
				case "dead during the query":
					time.AfterFunc(500*time.Millisecond, func() { unplug(t, end) })
				}
				seconds := map[bool]string{true: "(4)", false: "(25)"}[fate == "slow"]
				_, err := conn.Exec(ctx, sleep+seconds)
				if fate == "slow" && err != nil || fate != "slow" && (ctx.Err() != nil || !dialect.Inspect(err).Transient) {
					t.Errorf("got %v", err)
				}
			})
		}
	}
}

func TestAServerThatReadsNothingForAWhileIsNotDead(t *testing.T) {
	database.ShortenSilence(t, time.Second)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			time.Sleep(3 * time.Second)
			_, _ = io.Copy(io.Discard, conn)
		}
	}()
	conn, err := database.Dialer{}.DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(make([]byte, 32<<20)); err != nil {
		t.Error(err)
	}
}
