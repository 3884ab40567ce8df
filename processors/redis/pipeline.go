package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// A hop is a command on its way to a node.
type hop struct {
	index int
	// asking says that its key is in the middle of a move to that node.
	asking bool
}

// Do implements ConnectionPool.
func (c *pool) Do(ctx context.Context, commands []Command) ([]any, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	replies, err := c.follow(ctx, commands)
	if err == nil {
		return replies, nil
	}
	if !errors.Is(err, redis.ErrPoolExhausted) {
		c.forget() // the other connections are likely stale too, or lead to a master that is one no more
	}
	return nil, fmt.Errorf("%s: %w", c.URI(), err)
}

// follow sends each command to its node, and on to wherever a cluster redirects it.
func (c *pool) follow(ctx context.Context, commands []Command) ([]any, error) {
	layout, err := c.currentLayout(ctx)
	if err != nil {
		return nil, err
	}
	replies, pending := make([]any, len(commands)), map[string][]hop{}
	for i, command := range commands {
		address := layout.addressOf(command.Key)
		pending[address] = append(pending[address], hop{index: i})
	}
	for redirects := 0; len(pending) > 0; redirects++ {
		next := map[string][]hop{}
		for address, hops := range pending {
			if err := c.exchange(ctx, address, commands, hops, replies); err != nil {
				return nil, err
			}
			for _, h := range hops {
				refusal, refused := replies[h.index].(redis.Error)
				if !refused || strings.HasPrefix(string(refusal), "WRONGTYPE") {
					continue
				}
				target, asking := redirection(refusal, address)
				if target != "" && c.mode != cluster {
					return nil, fmt.Errorf("it is a node of a cluster, so set %s to Cluster: %w", modeKey, refusal)
				} else if target == "" || redirects == c.redirects {
					return nil, refusal
				} else if !asking {
					c.setLayout(nil)
				}
				next[target] = append(next[target], hop{h.index, asking})
			}
		}
		pending = next
	}
	return replies, nil
}

// redirection reads "MOVED slot host:port" and "ASK slot host:port". The target is empty for any other refusal.
func redirection(refusal redis.Error, from string) (target string, asking bool) {
	words := strings.Fields(string(refusal))
	if len(words) != 3 || words[0] != "MOVED" && words[0] != "ASK" {
		return "", false
	}
	colon := strings.LastIndexByte(words[2], ':')
	return nodeAddress(words[2][:max(colon, 0)], words[2][colon+1:], from), words[0] == "ASK"
}

// exchange is one round trip.
func (c *pool) exchange(ctx context.Context, address string, commands []Command, hops []hop, replies []any) error {
	waiting, cancel := context.WithTimeout(ctx, max(c.wait, time.Millisecond))
	defer cancel()
	conn, err := c.node(address).GetContext(waiting)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, h := range hops { // the connection keeps its first error for Flush
		if h.asking {
			_ = conn.Send("ASKING")
		}
		_ = conn.Send(commands[h.index].Name, commands[h.index].Arguments...)
	}
	if err := errors.Join(conn.Err(), conn.Flush()); err != nil {
		return err
	}
	for _, h := range hops {
		if h.asking {
			if _, err := conn.Receive(); err != nil {
				return err
			}
		}
		reply, err := conn.Receive()
		if refusal, refused := errors.AsType[redis.Error](err); refused {
			reply = refusal
		} else if err != nil {
			return err
		}
		replies[h.index] = reply
	}
	_ = pingIf(c.testsReturned, conn) // the pool drops a connection that has failed
	return nil
}
