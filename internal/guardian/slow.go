package guardian

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// slowMargin is how much of a request's time must be left for it to be decided
// and then signed with SLH-DSA.
const slowMargin = 1500 * time.Millisecond

// A slowPool bounds how many answers are being signed with SLH-DSA, each of which
// takes a core for a third of a second. It has half the cores, so that other
// answers never wait, and it serves keys and their sessions in turn.
type slowPool struct {
	size int64

	mu    sync.Mutex
	gates map[string]*gate
}

type gate struct {
	*semaphore.Weighted // first come, first served
	users               int
}

func newSlowPool() *slowPool {
	return &slowPool{size: int64(max(1, runtime.GOMAXPROCS(0)/2)), gates: map[string]*gate{}}
}

// enter waits for a place. A request takes it before it is decided, so that no
// decision is recorded that cannot be signed in time.
func (p *slowPool) enter(ctx context.Context, keyID, sessionID string) (leave func(), ok bool) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-slowMargin))
		defer cancel()
	}
	var passed []string
	leave = func() {
		for _, name := range passed {
			p.part(name).Release(1)
		}
	}
	// Each gate lets only so many queue at the next.
	for i, name := range []string{keyID + "\x00" + sessionID, keyID, ""} {
		width := p.size
		if i == 0 {
			width = 1
		}
		if p.join(name, width).Acquire(ctx, 1) != nil {
			p.part(name)
			leave()
			return nil, false
		}
		passed = append(passed, name)
	}
	return leave, true
}

func (p *slowPool) join(name string, width int64) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gates[name] == nil {
		p.gates[name] = &gate{Weighted: semaphore.NewWeighted(width)}
	}
	p.gates[name].users++
	return p.gates[name]
}

func (p *slowPool) part(name string) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gates[name]
	if g.users--; g.users == 0 {
		delete(p.gates, name)
	}
	return g
}
