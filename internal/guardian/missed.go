package guardian

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/guardian/guardian/pkg/auditchain"
)

// How many parents a replica remembers, and how many subagents of each.
const maxMissedParents, maxMissedStops = 1 << 12, 8

// missed remembers the subagents whose stop left no record. That hook cannot be
// denied, so their parents go on with whatever they have read.
type missed struct {
	mu       sync.Mutex
	byParent *simplelru.LRU[auditchain.Hash, []string]
}

func newMissed() *missed {
	byParent, _ := simplelru.NewLRU[auditchain.Hash, []string](maxMissedParents, nil) // fails only for a size below 1
	return &missed{byParent: byParent}
}

func (m *missed) add(r *request) {
	child := clip(r.Payload.Get("subagent_session_id").Text(), shortText)
	m.mu.Lock()
	defer m.mu.Unlock()
	children, _ := m.byParent.Get(r.sessionKey())
	if len(children) >= maxMissedStops {
		children, child = children[:maxMissedStops], "" // one of which nothing is known
	}
	m.byParent.Add(r.sessionKey(), append(slices.Clip(children), child))
}

func (m *missed) of(r *request) (children []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byParent.Len() > 0 {
		children, _ = m.byParent.Peek(r.sessionKey())
	}
	return children
}

// forget drops the children that a committed record has heard, unless more have come.
func (m *missed) forget(r *request, heard []string) {
	if heard == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if children, _ := m.byParent.Peek(r.sessionKey()); slices.Equal(children, heard) {
		m.byParent.Remove(r.sessionKey())
	}
}

// hearMissed has a parent know all that those subagents have read. What one with
// no session of its own has reported is lost, so that taints.
func (j *judgement) hearMissed(ctx context.Context) (*objection, error) {
	j.outcome.heard = j.g.missed.of(j.request)
	for _, id := range j.outcome.heard {
		child, err := j.peek(ctx, id)
		if err != nil {
			return nil, err
		}
		if j.find("subagent_stop_missed", id); j.isParentOf(child) {
			j.absorb(child)
		} else {
			j.edit().Tainted = true
		}
	}
	return nil, nil
}
