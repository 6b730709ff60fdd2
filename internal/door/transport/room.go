package transport

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/admission"
)

const (
	// smallBody is how much of a body or an answer needs no room. The limit on
	// connections bounds those.
	smallBody = admission.SmallMessage
	// roomWait is how long a body may wait for room.
	roomWait = 2 * time.Second
	// patience is how long a client may take to fill or empty the room that it
	// was last given, once others are waiting.
	patience = 250 * time.Millisecond
)

var errNoRoom = errors.New("no room")

// rooms bound the bodies and answers in memory. There is one for each class of size.
type rooms [admission.SizeClasses]room

func newRooms(maxMemory, maxBytes int) *rooms {
	rs := new(rooms)
	for i := range rs {
		rs[i].size, rs[i].door = int64(max(maxMemory/24, 512<<10)), make(chan struct{}, 1)
	}
	largest := &rs[len(rs)-1]
	largest.size = max(largest.size, 2*int64(maxBytes)+2)
	return rs
}

// of returns the room for a message of some size.
func (rs *rooms) of(size int) *room { return &rs[admission.SizeClass(size)] }

// A room is given out as a body arrives, so a length that is only declared
// holds next to none of it.
type room struct {
	size    int64
	used    atomic.Int64
	waiting atomic.Int64
	door    chan struct{} // bodies that hold nothing yet queue here
}

// take waits for n bytes, for a body that may need rest in all. It gets them only
// when all of that is free, so the last body to take any can always be finished.
func (r *room) take(ctx context.Context, n, rest int, first bool) error {
	if (!first || r.waiting.Load() == 0) && r.try(n, rest) {
		return nil
	}
	r.waiting.Add(1)
	defer r.waiting.Add(-1)
	if first {
		select {
		case r.door <- struct{}{}:
			defer func() { <-r.door }()
		case <-ctx.Done():
			return errNoRoom
		}
	}
	for !r.try(n, rest) {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			return errNoRoom
		}
	}
	return nil
}

func (r *room) try(n, rest int) bool {
	for {
		used := r.used.Load()
		if used+int64(rest) > r.size {
			return false
		}
		if r.used.CompareAndSwap(used, used+int64(n)) {
			return true
		}
	}
}

// hurry runs transfer, which waits for a client. If that outlasts patience while
// the room is wanted, it is cut short through setDeadline.
func (r *room) hurry(setDeadline func(time.Time) error, transfer func()) {
	done, stopped := make(chan struct{}), make(chan struct{})
	watch := time.AfterFunc(patience, func() {
		defer close(stopped)
		for r.waiting.Load() == 0 && r.used.Load() <= r.size {
			select {
			case <-done:
				return
			case <-time.After(patience / 10):
			}
		}
		_ = setDeadline(time.Now()) // fails only if the connection is closed
	})
	transfer()
	if close(done); !watch.Stop() {
		<-stopped
	}
}
