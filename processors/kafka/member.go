package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/millrace/millrace/flowfile"
)

// groupSettings say how a consumer takes part in its group.
type groupSettings struct {
	group         string
	commitOffsets bool
	subscription
}

// A member keeps a consumer in its group, also while a schedule or back pressure keeps it from reading.
//
// It is a static member, named after the data directory and the processor, so after a crash it gets its partitions
// back without a rebalance. It gives them up only when the stored offsets are durable and the group has them.
type member struct {
	*groupSettings
	cluster *cluster
	host    flowfile.Host

	// current is nil while it has no partitions.
	current atomic.Pointer[generation]
	cancel  context.CancelFunc
	beating sync.WaitGroup

	// turn is held while reading, committing or joining. It guards the fields below, and the generation's plain ones.
	turn         chan struct{}
	instance, id string
	// moved says that the stored offsets may be ahead of the group's.
	moved bool
	// hasCompany says that another consumer has been seen reading without being a member.
	hasCompany              bool
	lastCommit, fencedUntil time.Time
	// fault is what keepAlive met at lastFailed.
	fault      error
	lastFailed time.Time
}

// A generation is a member's share of the partitions, from one rebalance to the next.
type generation struct {
	number           int32
	instance, member string
	shapes           map[string]topicShape
	// committed has each partition of the share, with the group's offset or noOffset.
	committed map[partition]int64

	over, fenced atomic.Bool
	// heard is when the last heartbeat that the group accepted was sent.
	heard atomic.Pointer[time.Time]
}

const (
	// commitEvery is how often the group's offsets follow the state in the middle of a round.
	commitEvery = time.Second
	// leaveWithin keeps a cluster that is down from holding up a stop.
	leaveWithin = 5 * time.Second
)

func startMember(settings *groupSettings, cluster *cluster, host flowfile.Host) *member {
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{groupSettings: settings, cluster: cluster, host: host, cancel: cancel, turn: make(chan struct{}, 1)}
	m.beating.Go(func() { m.keepAlive(ctx) })
	return m
}

// withShare runs work while no partition can be given up.
func (m *member) withShare(ctx context.Context, work func(*generation) error) error {
	asked := time.Now()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if m.lastFailed.After(asked) { // meeting the same timeout again would only delay the news
		return m.fault
	}
	if err := m.tend(ctx); err != nil {
		return err
	}
	return work(m.current.Load())
}

// keepAlive leaves the reporting of faults to the source, which meets them too.
func (m *member) keepAlive(ctx context.Context) {
	for tick := time.Tick(m.cluster.java.heartbeat); ; {
		g := m.current.Load()
		if g != nil && !g.isAlone() {
			_ = m.heartbeat(ctx, g)
		}
		select {
		case m.turn <- struct{}{}:
			if g != nil || time.Since(m.lastFailed) > m.cluster.java.session/3 {
				if err := m.tend(ctx); err != nil {
					m.fault, m.lastFailed = err, time.Now()
				}
			}
			<-m.turn
		default: // whoever has the turn tends
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// tend does what the group is owed. Unless it fails, the member then has a current generation.
func (m *member) tend(ctx context.Context) error {
	g := m.current.Load()
	if g == nil {
		return m.join(ctx)
	}
	// A member that is cut off stops reading well before the group gives its partitions to another.
	if !g.isAlone() && time.Since(*g.heard.Load()) > m.cluster.java.session/2 {
		if err := m.heartbeat(ctx, g); err != nil {
			return err
		}
	}
	if !g.over.Load() && time.Since(m.lastCommit) < commitEvery {
		return nil
	}
	if err := m.commit(ctx, g); err != nil || !g.over.Load() {
		return err
	}
	if m.current.Store(nil); g.fenced.Load() {
		m.id, m.fencedUntil = "", time.Now().Add(m.cluster.java.session)
	}
	return m.join(ctx)
}

// endedBy ends the generation if an error means that the group has gone on to another.
func (g *generation) endedBy(err error) bool {
	if errors.Is(err, kerr.FencedInstanceID) {
		g.fenced.Store(true)
	} else if !mustRejoin(err) {
		return false
	}
	g.over.Store(true)
	return true
}

func mustRejoin(err error) bool {
	return errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) || errors.Is(err, kerr.UnknownMemberID)
}

func (m *member) heartbeat(ctx context.Context, g *generation) error {
	sent := time.Now()
	response, err := call[*kmsg.HeartbeatResponse](ctx, m.cluster, m.cluster,
		&kmsg.HeartbeatRequest{Group: m.group, Generation: g.number, MemberID: g.member, InstanceID: &g.instance})
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err == nil {
		g.heard.Store(&sent)
	} else if !g.endedBy(err) {
		return fmt.Errorf("reach the group %q: %w", m.group, err)
	}
	return nil
}

// commit waits until the stored offsets are durable, and gives the group those that it lacks.
func (m *member) commit(ctx context.Context, g *generation) error {
	if !m.moved || !m.commitOffsets {
		return nil
	}
	if g.isAlone() {
		if err := m.watchOffsets(ctx, g); err != nil {
			return err
		}
	}
	var ahead []position
	err := m.host.Transact(ctx, func(tx flowfile.Tx) error {
		for p, committed := range g.committed {
			id := g.shapes[p.Topic].id
			if next, err := (stored{tx.State(), m.group}).offset(p, id); err != nil {
				return err
			} else if next > committed {
				ahead = append(ahead, position{p, id, next})
			}
		}
		return nil
	})
	if err == nil && len(ahead) > 0 {
		err = m.cluster.commit(ctx, m.group, g, ahead)
	}
	switch {
	case err == nil:
		for _, p := range ahead {
			g.committed[p.partition] = p.Next
		}
	case g.endedBy(err):
		m.host.Log().Warn(fmt.Sprintf("the group %q went on without this consumer's last offsets; another member may get those messages again", m.group), "error", err)
	default:
		return fmt.Errorf("commit the offsets of the group %q: %w", m.group, err)
	}
	m.moved, m.lastCommit = false, time.Now()
	return nil
}

// settle returns once the group has the stored offsets of the member's share.
func (m *member) settle(ctx context.Context) error {
	return m.withShare(ctx, func(g *generation) error {
		if err := m.commit(ctx, g); err != nil {
			return err
		}
		return m.tend(ctx) // joining again commits what the last generation could not
	})
}

// leave hands the partitions over at once. If the offsets cannot be committed, it keeps them, as after a crash.
func (m *member) leave() {
	m.cancel()
	m.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), leaveWithin)
	defer cancel()
	if g := m.current.Load(); g != nil && m.commit(ctx, g) == nil && !g.isAlone() {
		// If this is lost, the group waits for the end of the session instead.
		_, _ = m.cluster.Request(ctx, &kmsg.LeaveGroupRequest{
			Group: m.group, MemberID: g.member, Members: []kmsg.LeaveGroupRequestMember{{MemberID: g.member, InstanceID: &g.instance}},
		})
	}
}
