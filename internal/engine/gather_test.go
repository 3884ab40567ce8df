package engine

import (
	"log/slog"
	"net"
	"testing"
	"time"
)

func TestBulletinsHaveRisingTimes(t *testing.T) {
	l, now := newLogs(slog.New(slog.DiscardHandler), new(noticeBoard)), time.Now()
	var last int64
	for _, at := range []time.Time{now, now, now.Add(-time.Second)} {
		micro := l.post(Bulletin{Time: at}).Time.UnixMicro()
		if micro <= last {
			t.Errorf("%d follows %d", micro, last)
		}
		last = micro
	}
}

func TestAskingAfterTheNodesDoesNotWaitForAFrozenNATS(t *testing.T) {
	t.Parallel()
	c := &trio{t: t}
	c.startNATS()
	r, address := c.newNode("a"), c.nats.Addr().String()
	r.resume()
	c.nats.Shutdown()
	frozen, err := net.Listen("tcp", address)
	r.must(err)
	defer frozen.Close()
	attempt, err := frozen.Accept()
	r.must(err)
	defer attempt.Close()
	r.until("it is cut off", func() bool {
		began := time.Now()
		_, cutOff := r.Members()
		if took := time.Since(began); took > 1500*time.Millisecond {
			t.Fatalf("the engine's lock was held for %v", took)
		}
		return cutOff != nil
	})
}
