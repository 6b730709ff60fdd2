package admission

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

// slowSigners bounds how many answers are being signed with SLH-DSA, each of which
// takes a core for a third of a second. It has half the cores, so that other
// answers never wait, and it serves keys and their sessions in turn.
type slowSigners struct {
	size int64

	mu    sync.Mutex
	gates map[string]*gate
}

type gate struct {
	*semaphore.Weighted // first come, first served
	users               int
}

func newSlowSigners() *slowSigners {
	return &slowSigners{size: int64(max(1, runtime.GOMAXPROCS(0)/2)), gates: map[string]*gate{}}
}

// EnterSlowSigning waits for a place to sign with SLH-DSA. A request takes it before it
// is decided, so that no decision is recorded that cannot be signed in time.
func (c *Controller) EnterSlowSigning(ctx context.Context, keyID, sessionID string) (leave func(), err error) {
	p := c.signers
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline.Add(-slowMargin))
		defer cancel()
	}
	var passed []string
	leave = func() {
		for _, name := range passed {
			p.leave(name).Release(1)
		}
	}
	// Each gate lets only so many queue at the next.
	for i, name := range []string{keyID + "\x00" + sessionID, keyID, ""} {
		width := p.size
		if i == 0 {
			width = 1
		}
		if p.join(name, width).Acquire(ctx, 1) != nil {
			p.leave(name)
			leave()
			return nil, limitSlowSigning
		}
		passed = append(passed, name)
	}
	return leave, nil
}

func (p *slowSigners) join(name string, width int64) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gates[name] == nil {
		p.gates[name] = &gate{Weighted: semaphore.NewWeighted(width)}
	}
	p.gates[name].users++
	return p.gates[name]
}

func (p *slowSigners) leave(name string) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.gates[name]
	g.users--
	if g.users == 0 {
		delete(p.gates, name)
	}
	return g
}
