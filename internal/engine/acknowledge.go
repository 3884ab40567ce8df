package engine

import (
	"slices"
)

const ackPrefix = "engine/acknowledge/"

// acknowledgement is what one transaction owes the origin of its data. Its run does not end before that is paid.
type acknowledgement struct {
	Processor string   `json:"processor"`
	Tokens    [][]byte `json:"tokens"` // bytes, since a file's name need not be UTF-8
	Runs      []uint64 `json:"runs"`

	key    string
	active bool
}

// acknowledgement returns nil if the transaction owes nothing.
func (t *tx) acknowledgement() *acknowledgement {
	if len(t.tokens) == 0 {
		return nil
	}
	ack := &acknowledgement{Processor: t.id, Runs: runsOf(t.trail)}
	for _, token := range t.tokens {
		ack.Tokens = append(ack.Tokens, []byte(token))
	}
	return ack
}

func (t *tx) applyAcknowledgements() {
	t.n.oweAcknowledgement(t.acknowledgement())
	t.tokens = t.tokens[:0]
}

func (n *node) oweAcknowledgement(ack *acknowledgement) {
	if ack != nil {
		ack.key = ackPrefix + hexID(n.e.repo.NextID())
		n.e.repo.Put(ack.key, encode(ack))
		n.addAcknowledgement(ack)
	}
}

func (n *node) addAcknowledgement(ack *acknowledgement) {
	n.acks = append(n.acks, ack)
	n.e.holdRuns(ack.Runs, 1)
	n.stir()
}

func (n *node) endAcknowledgement(ack *acknowledgement) {
	if at := slices.Index(n.acks, ack); at >= 0 {
		n.acks = slices.Delete(n.acks, at, at+1)
		n.e.repo.Delete(ack.key)
		n.e.holdRuns(ack.Runs, -1)
	}
}

func (e *Engine) restoreAcknowledgements() error {
	return scanRecords(e, ackPrefix, func(key string, ack *acknowledgement) {
		if n := e.nodes[ack.Processor]; n != nil {
			ack.key = ackPrefix + key
			n.addAcknowledgement(ack)
		}
	})
}

// acknowledgeSlot is outside the range of the slots that transactions have.
const acknowledgeSlot = -1

// startAcknowledging pays all that is owed, in order, after one cut.
func (n *node) startAcknowledging() bool {
	if len(n.acks) == 0 || n.acks[0].active || n.e.bench.paused() {
		return false
	}
	owed, paid := slices.Clone(n.acks), 0
	owed[0].active = true
	t, cut := n.begin(n.e.ctx), n.e.repo.Cut()
	n.active[acknowledgeSlot] = t
	n.e.spawn(func() {
		t.err = protect(func() error {
			if err := cut.Wait(t.ctx); err != nil {
				return err
			}
			for _, ack := range owed {
				for _, token := range ack.Tokens {
					if err := t.instance.Acknowledge(t.ctx, string(token)); err != nil {
						return err
					}
				}
				paid++
			}
			return nil
		})
		if t.err != nil {
			t.logError(t.err, nil)
		}
	}, func() {
		owed[0].active = false
		delete(n.active, acknowledgeSlot)
		for _, ack := range owed[:paid] {
			n.endAcknowledgement(ack)
		}
		if n.stir(); t.err != nil {
			n.stumble(t.err)
		} else {
			n.trouble = ""
		}
	})
	return true
}
