package database

import (
	"testing"
	"time"
)

// ShortenSilence is for tests that do not run in parallel with others.
func ShortenSilence(t *testing.T, silence time.Duration) {
	usual := longestSilence
	longestSilence = silence
	t.Cleanup(func() { longestSilence = usual })
}
