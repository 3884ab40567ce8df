package drill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/millrace/millrace/internal/testserver"
)

const natsArgument = "be-nats"

// TestMain lets the test binary be a NATS server, so that one can be killed.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == natsArgument {
		options, err := server.ProcessConfigFile(os.Args[2])
		if err != nil {
			panic(err)
		}
		s := server.New(options)
		s.ConfigureLogger()
		s.Start()
		s.WaitForShutdown()
		return
	}
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	return listener
}

var lastPort atomic.Int32

// freeAddress stays below the ports that the system hands out, so that a killed process finds its own still free.
func freeAddress(t testing.TB) string {
	for {
		address := fmt.Sprint("127.0.0.1:", 20000+os.Getpid()%30*100+int(lastPort.Add(1)))
		if listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address); err == nil {
			check(t, listener.Close())
			return address
		}
	}
}

type natsServer struct {
	*testserver.Process
	t               testing.TB
	address, config string
}

func (s *natsServer) start() { s.Process = testserver.Start(s.t, os.Args[0], natsArgument, s.config) }

func startNATS(t testing.TB, settings string) (servers []*natsServer) {
	routes := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	for i, route := range routes {
		dir := t.TempDir()
		s := &natsServer{t: t, address: freeAddress(t), config: filepath.Join(dir, "nats.conf")}
		check(t, os.WriteFile(s.config, fmt.Appendf(nil, "server_name: n%d\nlisten: %s\njetstream: {store_dir: %q, sync_interval: always}\n"+
			"cluster: {name: nats, listen: %s, no_advertise: true, routes: [nats://%s]}\n%s",
			i, s.address, dir, route, strings.Join(routes, ", nats://"), settings), 0o600))
		s.start()
		servers = append(servers, s)
	}
	return servers
}

// stream calls use with the cluster's log, as soon as NATS answers.
func (c *cluster) stream(use func(context.Context, jetstream.JetStream, jetstream.Stream) error) {
	testserver.Eventually(c.t, func() error {
		conn, err := nats.Connect(c.nats[0].address + "," + c.nats[1].address + "," + c.nats[2].address)
		if err != nil {
			return err
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		js, _ := jetstream.New(conn)
		stream, err := js.Stream(ctx, "MILLRACE_millrace")
		if err != nil {
			return err
		}
		return use(ctx, js, stream)
	})
}

func (c *cluster) natsLeader() (leader *natsServer) {
	c.stream(func(_ context.Context, _ jetstream.JetStream, stream jetstream.Stream) error {
		name := stream.CachedInfo().Cluster.Leader
		if name == "" {
			return errors.New("the stream has no leader")
		}
		leader = c.nats[name[1]-'0']
		return nil
	})
	return leader
}

// cable is a node's way to NATS. Cut, it delivers nothing and closes nothing, like a network that has failed.
type cable struct {
	addresses []string
	cut       atomic.Bool

	mutex   sync.Mutex
	records bool
	traffic bytes.Buffer
}

func newCable(t testing.TB, servers []*natsServer) *cable {
	c := new(cable)
	for _, s := range servers {
		listener := listen(t)
		t.Cleanup(func() { _ = listener.Close() })
		c.addresses = append(c.addresses, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.address); err != nil {
					_ = near.Close()
				} else {
					go c.carry(t.Context(), near, far)
					go c.carry(t.Context(), far, near)
				}
			}
		}()
	}
	return c
}

// carry delivers late what it has read during a cut, as TCP would.
func (c *cable) carry(ctx context.Context, from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		size, err := from.Read(buffer)
		for c.cut.Load() && ctx.Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		if c.mutex.Lock(); c.records {
			c.traffic.Write(buffer[:size])
		}
		c.mutex.Unlock()
		if _, writeErr := to.Write(buffer[:size]); err != nil || writeErr != nil {
			return
		}
	}
}
