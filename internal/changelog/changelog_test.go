package changelog

import (
	"math/rand/v2"
	"testing"
)

func TestPositionsSurviveTheirText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		want := Position{[]string{"", "binlog.000001", "a:b.1000000"}[random.IntN(3)], random.Uint64() >> random.IntN(64)}
		if got, err := ParsePosition(want.String()); got != want || err != nil {
			t.Fatalf("%v became %v, %v", want, got, err)
		}
	}
	if (Position{"binlog.999999", 900}).Compare(Position{"binlog.1000000", 4}) >= 0 {
		t.Error("the millionth file is not after the one before")
	}
}

type closer struct{ closed int }

func (c *closer) Close() { c.closed++ }

func TestKeptClosesWhatIsOutOfStep(t *testing.T) {
	var kept Kept[*closer]
	value := &closer{}
	kept.Put("a", value)
	if got, ok := kept.Take("a"); !ok || got != value || value.closed != 0 {
		t.Errorf("took %v, %v", got, ok)
	}
	kept.Put("a", value)
	_, ok := kept.Take("b")
	if kept.Close(); ok || value.closed != 1 {
		t.Errorf("took it: %v; closed it %d times", ok, value.closed)
	}
}
