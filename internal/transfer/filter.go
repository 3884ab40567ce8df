// Package transfer holds what the processors for local files, SFTP and S3 have in common: choosing files, remembering
// what was listed, receipts for later deletion, and moving several files at a time.
package transfer

import (
	"math"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/javaregex"
)

// Limits bound the age and the size of the files that a listing takes.
type Limits struct {
	MinAge, MaxAge   time.Duration
	MinSize, MaxSize int64
}

// NoLimits accepts every file.
func NoLimits() Limits { return Limits{MaxAge: math.MaxInt64, MaxSize: math.MaxInt64} }

// Properties declares the limits under the names that ListFile gives them.
func (l *Limits) Properties() []*flowfile.Property {
	*l = NoLimits()
	return []*flowfile.Property{
		flowfile.Duration(&l.MinAge, "Minimum File Age").Default("0 sec").
			Doc("Wait until a file has been unchanged for this long. Set it when files are written in place."),
		flowfile.Duration(&l.MaxAge, "Maximum File Age").Doc("Pass over files last changed longer ago than this."),
		flowfile.DataSize(&l.MinSize, "Minimum File Size").Default("0 B").Doc("Pass over smaller files."),
		flowfile.DataSize(&l.MaxSize, "Maximum File Size").Doc("Pass over larger files."),
	}
}

// Accepts takes a file dated in the future for a new one, since a server's clock may be ahead of ours.
func (l *Limits) Accepts(now, modified time.Time, size int64) bool {
	age := max(now.Sub(modified), 0)
	return size >= l.MinSize && size <= l.MaxSize && age >= l.MinAge && age <= l.MaxAge
}

// Filter binds a regular expression for [Matches].
func Filter(field **javaregex.Regexp, key string) *flowfile.Property {
	return flowfile.Parsed(field, key, func(pattern string) (*javaregex.Regexp, error) { return javaregex.Compile(pattern, 0) }).Syntax("regex")
}

// Matches tests the whole text. A nil filter matches any.
func Matches(filter *javaregex.Regexp, text string) (bool, error) {
	if filter == nil {
		return true, nil
	}
	return filter.Matches(text)
}
