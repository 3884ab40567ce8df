package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/gomodule/redigo/redis"
)

func (c *pool) findMaster(ctx context.Context) (string, error) {
	return askAny(ctx, c, c.sentinel, func(conn redis.Conn, _ string) (string, error) {
		master, err := redis.Strings(conn.Do("SENTINEL", "get-master-addr-by-name", c.master))
		if err != nil && !errors.Is(err, redis.ErrNil) {
			return "", err
		} else if len(master) != 2 {
			return "", fmt.Errorf("the sentinel knows no master %q", c.master)
		}
		return net.JoinHostPort(master[0], master[1]), nil
	})
}

// A layout says which node of a cluster has which slots.
type layout []share

type share struct {
	first, last int
	address     string
}

func (l layout) addressOf(key string) string {
	if len(l) == 0 {
		return ""
	}
	slot := slotOf(key)
	for _, s := range l {
		if s.first <= slot && slot <= s.last {
			return s.address
		}
	}
	return l[0].address // which says who has it, or that nobody does
}

func (c *pool) currentLayout(ctx context.Context) (l layout, err error) {
	c.lock.Lock()
	l = c.layout
	c.lock.Unlock()
	if l != nil || c.mode != cluster {
		return l, nil
	}
	if l, err = askAny(ctx, c, c.login, readLayout); err == nil {
		c.setLayout(l)
	}
	return l, err
}

func (c *pool) setLayout(l layout) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.layout = l
}

func readLayout(conn redis.Conn, asked string) (l layout, err error) {
	ranges, err := redis.Values(conn.Do("CLUSTER", "SLOTS"))
	if err != nil {
		return nil, err
	} else if len(ranges) == 0 {
		return nil, errors.New("the cluster has no slots")
	}
	for _, reply := range ranges {
		var s share
		var master []any
		var host string
		var port int
		fields, _ := reply.([]any) // anything else is too short for Scan
		if _, err := redis.Scan(fields, &s.first, &s.last, &master); err != nil {
			return nil, err
		}
		if _, err := redis.Scan(master, &host, &port); err != nil {
			return nil, err
		}
		s.address = nodeAddress(host, strconv.Itoa(port), asked)
		l = append(l, s)
	}
	return l, nil
}

// nodeAddress fills in the host that a node leaves out when it is the one that was asked.
func nodeAddress(host, port, asked string) string {
	askedHost, _, _ := net.SplitHostPort(asked) // it was dialled
	return net.JoinHostPort(cmp.Or(host, askedHost), port)
}

// hashTag is the part of a key that chooses its slot.
func hashTag(key string) string {
	_, after, _ := strings.Cut(key, "{")
	if tag, _, closed := strings.Cut(after, "}"); closed && tag != "" {
		return tag
	}
	return key
}

// slotOf is CRC-16/XMODEM of the hash tag, cut to 14 bits.
func slotOf(key string) int {
	const polynomial, slots = 0x1021, 1 << 14
	var sum uint16
	for _, b := range []byte(hashTag(key)) {
		sum ^= uint16(b) << 8
		for range 8 {
			sum = sum<<1 ^ sum>>15*polynomial
		}
	}
	return int(sum % slots)
}

// Beside implements ConnectionPool.
func (c *pool) Beside(key string) string {
	if c.mode != cluster {
		return ""
	}
	tag := hashTag(key)
	if tag == "" || strings.Contains(tag, "}") { // no braces can hold it, so a number with the same slot stands in
		number := 0
		for slot := slotOf(key); slotOf(strconv.Itoa(number)) != slot; {
			number++
		}
		tag = strconv.Itoa(number)
	}
	return "{" + tag + "}"
}
