package changelog

import (
	"sync"
	"time"
)

// keptFor is short, because a server waits for a reader that does not read, even to shut down.
const keptFor = 10 * time.Second

// Kept holds an open reader between two calls of a processor, and closes it if the second is long in coming.
type Kept[T interface{ Close() }] struct {
	lock  sync.Mutex
	label string
	value T
	timer *time.Timer // nil while nothing is held
}

// Put holds a value under a label that says what it is good for.
func (k *Kept[T]) Put(label string, value T) {
	k.lock.Lock()
	defer k.lock.Unlock()
	k.label, k.value, k.timer = label, value, time.AfterFunc(keptFor, value.Close)
}

// Take gives the value up, if it is still open. One with another label is closed.
func (k *Kept[T]) Take(label string) (value T, ok bool) {
	k.lock.Lock()
	defer k.lock.Unlock()
	open := k.timer != nil && k.timer.Stop()
	if ok = open && k.label == label; ok {
		value = k.value
	} else if open {
		k.value.Close()
	}
	k.value, k.timer = *new(T), nil
	return value, ok
}

// Close closes what is held.
func (k *Kept[T]) Close() {
	if value, ok := k.Take(""); ok {
		value.Close()
	}
}

// Use lends the value, if it is still open, and goes on holding it.
func (k *Kept[T]) Use(use func(T)) {
	k.lock.Lock()
	defer k.lock.Unlock()
	if k.timer != nil && k.timer.Stop() {
		use(k.value)
		k.timer.Reset(keptFor)
	}
}
