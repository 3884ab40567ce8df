package transfer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
)

type entry Stamp

func (e entry) Stamp() Stamp { return Stamp(e) }

// Files arrive with equal and late times, change, and are listed in batches across restarts and rollbacks.
func TestEachFileIsListedOnce(t *testing.T) {
	for seed := range uint64(12) {
		random, now := rand.New(rand.NewPCG(seed, 1)), time.Unix(1700000000, 0)
		files, want, spoil := map[string]entry{}, map[string]int{}, false
		component := flowfile.Define(flowfile.Spec[Lister[entry]]{
			Type: "List", Serial: true, Relationships: []flowfile.Relationship{flowfile.Success},
			Properties: func(l *Lister[entry]) []*flowfile.Property { l.batch, l.Backdated = 3, true; return l.Properties() },
			Source: func(_ context.Context, l *Lister[entry], tx flowfile.Tx) error {
				err := l.Fire(tx, Listing[entry]{
					Find: func(isNew func(entry) bool) ([]entry, error) {
						return slices.DeleteFunc(slices.Collect(maps.Values(files)), func(e entry) bool { return !isNew(e) }), nil
					},
					Describe: func(f flowfile.File, e entry) { f.Set("digest", e.Digest) },
				})
				if spoil {
					return errors.New("rolled back")
				}
				return err
			},
		})
		r := flowtest.New(t, component, flowtest.Props{"Listing Strategy": []string{ByTimestamps, ByEntities}[seed%2]}, flowtest.Clock(func() time.Time { return now }))
		for round := range 12 {
			now = now.Add(time.Duration(random.IntN(3)) * time.Hour)
			for _, name := range random.Perm(30)[:random.IntN(12)] {
				e := entry{Name: fmt.Sprint(name), Modified: now.Add(-time.Duration(random.IntN(4)) * time.Hour), Digest: fmt.Sprint(round, name), Pace: Pace(random.IntN(2))}
				files[e.Name], want[e.Digest] = e, 1
			}
			if spoil = random.IntN(3) == 0; spoil && r.Try() == nil {
				t.Fatal("the transaction was not rolled back")
			}
			if spoil = false; random.IntN(6) == 0 {
				r.Restart()
			}
			r.Trigger()
		}
		got := map[string]int{}
		for _, output := range r.All(flowfile.Success) {
			got[output.Attributes["digest"]]++
		}
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestNodesThatTakeTurnsListEachFileOnce(t *testing.T) {
	var files []entry
	var want, got []string
	for i := range 10 {
		files, want = append(files, entry{Name: fmt.Sprint(i), Modified: time.Unix(int64(1700000000+i), 0)}), append(want, fmt.Sprint(i))
	}
	nodes, turn := [2]Lister[entry]{{batch: 3, strategy: ByTimestamps}, {batch: 3, strategy: ByTimestamps}}, 0
	r := flowtest.New(t, flowfile.Define(flowfile.Spec[struct{}]{
		Type: "List", Serial: true, Relationships: []flowfile.Relationship{flowfile.Success},
		Source: func(_ context.Context, _ *struct{}, tx flowfile.Tx) error {
			turn++
			return nodes[turn%2].Fire(tx, Listing[entry]{
				Find: func(isNew func(entry) bool) ([]entry, error) {
					return slices.DeleteFunc(slices.Clone(files), func(e entry) bool { return !isNew(e) }), nil
				},
				Describe: func(_ flowfile.File, e entry) { got = append(got, e.Name) },
			})
		},
	}), nil)
	if r.Trigger(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestInputsKeepTheirOrderThroughOutages(t *testing.T) {
	var lock sync.Mutex
	random, written := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
	active, widest := 0, 0
	component := flowfile.Define(flowfile.Spec[struct{}]{
		Type: "Put", Relationships: []flowfile.Relationship{flowfile.Success},
		Batch: func(ctx context.Context, _ *struct{}, tx flowfile.Tx) error {
			return Inputs{Effect: true, Plan: func(f flowfile.File) (*Job, error) {
				key, name := f.Get("key"), f.Get(flowfile.Filename)
				return &Job{Keys: []string{key}, Finish: func(error) { tx.Send(f, flowfile.Success.Route()) }, Work: func(func() error) error {
					lock.Lock()
					active++
					widest = max(widest, active)
					lock.Unlock()
					time.Sleep(time.Millisecond)
					lock.Lock()
					defer lock.Unlock()
					if active--; random.IntN(20) == 0 {
						return Unavailable(errors.New("down"))
					}
					written[key] = append(written[key], name)
					return nil
				}}, nil
			}}.Run(ctx, tx)
		},
	})
	r, want := flowtest.New(t, component, nil), map[string][]string{}
	for i := range 200 {
		key := fmt.Sprint(random.IntN(12))
		r.Enqueue("", flowtest.Attrs{"key": key})
		want[key] = append(want[key], fmt.Sprint("input-", i+1))
	}
	outages := 0
	for ; r.Try() != nil && outages < 200; outages++ {
	}
	if r.Want(flowfile.Success, 200); !maps.EqualFunc(written, want, slices.Equal) || outages == 0 || widest < 2 || widest > Width {
		t.Errorf("after %d outages, %d at a time: got %v, want %v", outages, widest, written, want)
	}
}

func FuzzReceipts(f *testing.F) {
	f.Add("/in/a b\n", "\xff\"")
	f.Add("", `"a" "b`)
	fields := func(r *[2]string) []*string { return []*string{&r[0], &r[1]} }
	f.Fuzz(func(t *testing.T, a, b string) {
		_, _ = ParseReceipts(b, fields) // it must not panic
		got, err := ParseReceipts(Receipt(a, b)+fmt.Sprintf("%+q %+q\n", b, a), fields)
		if err != nil || !slices.Equal(got, [][2]string{{a, b}, {b, a}}) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
