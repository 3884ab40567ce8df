package redis

import (
	"math/rand/v2"
	"net"
	"testing"

	"github.com/gomodule/redigo/redis"

	"github.com/millrace/millrace/internal/testserver"
)

func bracedKeys(count int) (keys []string) {
	r := rand.New(rand.NewPCG(5, 6))
	for range count {
		key := make([]byte, r.IntN(8))
		for i := range key {
			key[i] = "{}ab\xff"[r.IntN(5)]
		}
		keys = append(keys, string(key))
	}
	return keys
}

func TestReceiptsShareTheSlotOfTheirKey(t *testing.T) {
	for _, key := range bracedKeys(200) {
		if beside := (&pool{mode: cluster}).Beside(key) + receiptPrefix; slotOf(beside) != slotOf(key) {
			t.Fatalf("%q and %q have different slots", key, beside)
		}
	}
}

func TestSlotsAreThoseOfRedis(t *testing.T) {
	testserver.Need(t)
	conn, err := redis.Dial("tcp", "127.0.0.1:26405", redis.DialPassword("mill-secret"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	for _, key := range bracedKeys(1000) {
		if want, err := redis.Int(conn.Do("CLUSTER", "KEYSLOT", key)); err != nil || slotOf(key) != want {
			t.Fatalf("%q: got %d, want %d, %v", key, slotOf(key), want, err)
		}
	}
}

func FuzzRedirection(f *testing.F) {
	for _, seed := range []string{"MOVED 1 127.0.0.1:7000", "ASK 1 :7000", "MOVED 1 ::1:7000", "MOVED 1 x", "ERR no"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, refusal string) {
		target, asking := redirection(redis.Error(refusal), "127.0.0.1:1")
		if host, _, err := net.SplitHostPort(target); err == nil && host == "" || asking && target == "" {
			t.Fatalf("%q leads to %q", refusal, target)
		}
	})
}
