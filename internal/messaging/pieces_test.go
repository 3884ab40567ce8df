package messaging

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func checkSplit(t *testing.T, content, demarcator string) {
	var got []string
	err := Split(iotest.OneByteReader(strings.NewReader(content)), []byte(demarcator), len(content)+1, func(piece []byte) error {
		got = append(got, string(piece))
		return nil
	})
	want := slices.DeleteFunc(strings.Split(content, demarcator), func(piece string) bool { return piece == "" })
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("%q at %q: got %q, %v; want %q", content, demarcator, got, err, want)
	}
}

func TestSplitAgreesWithSplittingInMemory(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	text := func(length int) string {
		letters := make([]byte, length)
		for i := range letters {
			letters[i] = "ab\xff"[r.IntN(3)]
		}
		return string(letters)
	}
	for range 2000 {
		checkSplit(t, text(r.IntN(40)), text(1+r.IntN(3)))
	}
}

func FuzzSplit(f *testing.F) {
	f.Add("a,,b,", ",")
	f.Fuzz(func(t *testing.T, content, demarcator string) {
		if demarcator != "" {
			checkSplit(t, content, demarcator)
		}
	})
}

func TestSplitNamesThePieceThatIsTooLong(t *testing.T) {
	err := Split(strings.NewReader("ab,cdefgh,i"), []byte(","), 3, func([]byte) error { return nil })
	if err == nil || !strings.Contains(err.Error(), "message 2") {
		t.Errorf("got %v", err)
	}
}
