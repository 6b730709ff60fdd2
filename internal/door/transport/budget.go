package transport

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/admission"
)

const (
	// memoryWait is how long a body may wait for memory.
	memoryWait = 2 * time.Second
	// slowTransfer is how long a client may take to send a portion or to read an answer,
	// while others wait for the memory that it holds.
	slowTransfer = 250 * time.Millisecond
)

var errNoMemory = errors.New("no memory")

// budgets bound the memory of large bodies and answers. Each size class has its own, so
// that the largest messages cannot starve the others.
type budgets [admission.SizeClasses]budget

func newBudgets(maxMemory, maxBytes int) *budgets {
	all := new(budgets)
	for i := range all {
		all[i].size = int64(max(maxMemory/24, 512<<10))
		all[i].queue = make(chan struct{}, 1)
	}
	largest := &all[len(all)-1]
	largest.size = max(largest.size, 2*int64(maxBytes)+2)
	return all
}

// of returns the budget for a message of some size.
func (all *budgets) of(size int) *budget { return &all[admission.SizeClass(size)] }

// A budget is a number of bytes. They are reserved as a body arrives, so a length that is
// only declared takes almost none.
type budget struct {
	size    int64
	used    atomic.Int64
	waiting atomic.Int64
	queue   chan struct{} // Bodies that have reserved nothing yet take turns here.
}

// grow raises a body's reservation from have bytes to want. It waits until the body's whole
// size would fit, so that the last body to grow can always be finished.
func (b *budget) grow(ctx context.Context, giveUp time.Time, have, want, size int) error {
	more, rest := int64(want-have), int64(size-have)
	if (have > 0 || b.waiting.Load() == 0) && b.tryReserve(more, rest) {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	if have == 0 {
		select {
		case b.queue <- struct{}{}:
			defer func() { <-b.queue }()
		case <-ctx.Done():
			return errNoMemory
		}
	}
	for !b.tryReserve(more, rest) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return errNoMemory
		}
	}
	return nil
}

// tryReserve reserves n bytes if at least minFree are free.
func (b *budget) tryReserve(n, minFree int64) bool {
	for {
		used := b.used.Load()
		if used+minFree > b.size {
			return false
		}
		if b.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

func (b *budget) release(n int) { b.used.Add(-int64(n)) }

// cutOffIfSlow runs transfer, which waits for a client. If that outlasts slowTransfer while
// the budget is short, it is ended through setDeadline.
func (b *budget) cutOffIfSlow(setDeadline func(time.Time) error, transfer func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(slowTransfer, func() {
		defer close(stopped)
		for b.waiting.Load() == 0 && b.used.Load() <= b.size {
			select {
			case <-done:
				return
			case <-time.After(slowTransfer / 10):
			}
		}
		_ = setDeadline(time.Now()) // fails only if the connection is closed
	})
	transfer()
	close(done)
	if !watch.Stop() {
		<-stopped
	}
}
