package database

import (
	"context"
	"strconv"
	"sync/atomic"
)

type replayKey struct{}

type replay struct {
	work   string
	writes atomic.Int64
}

// Replayable names a piece of work that is the same on every attempt, for servers that can recognise a repeated write.
func Replayable(ctx context.Context, work string) context.Context {
	return context.WithValue(ctx, replayKey{}, &replay{work: work})
}

// NextWrite names the next write of such work. Outside any, it returns "".
func NextWrite(ctx context.Context) string {
	r, ok := ctx.Value(replayKey{}).(*replay)
	if !ok {
		return ""
	}
	return r.work + "/" + strconv.FormatInt(r.writes.Add(1), 10)
}
