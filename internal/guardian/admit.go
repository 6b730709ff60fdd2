package guardian

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	// queueTime is how long a request may wait for memory.
	queueTime = 1500 * time.Millisecond
	// minBurst lets a client open a session and take its first steps at any rate.
	minBurst = 10
)

// A limit is the name of a setting, as the cause of an overload.
type limit string

const (
	limitInFlight    limit = "max-in-flight"
	limitKeyInFlight limit = "max-key-in-flight"
	limitKeyRate     limit = "max-key-rate"
	limitMemory      limit = "max-memory"
	limitRules       limit = "rules"
	limitSlowSigning limit = "slh-dsa"
)

// Limits lists them all, for the metrics.
var Limits = []limit{limitInFlight, limitKeyInFlight, limitKeyRate, limitMemory, limitRules, limitSlowSigning}

func (l limit) Error() string { return "overloaded at the limit " + string(l) }

// admission bounds the authentic requests at work, in number and in memory, and
// keeps any one key from taking it all.
type admission struct {
	config *Config
	all    *share
	byKey  sync.Map // of *share, by key id; only the operator makes keys
}

// A share is what one key may have at work, or all of them together.
type share struct {
	inFlight atomic.Int64
	memory   *semaphore.Weighted // first come, first served
	huge     *semaphore.Weighted // for requests that cost more than a key may have, which go one at a time
	cores    *semaphore.Weighted // for evaluating rules
	rate     *rate.Limiter       // nil for no limit
}

// A quarter of the memory is for requests at work, and a key may have half of that.
func (c *Config) workMemory() int64 { return int64(c.MaxMemory / 4) }
func (c *Config) keyMemory() int64  { return c.workMemory() / 2 }

func newAdmission(config *Config) *admission {
	return &admission{config: config, all: newShare(config.workMemory())}
}

func newShare(memory int64) *share {
	return &share{memory: semaphore.NewWeighted(memory), huge: semaphore.NewWeighted(1)}
}

func (a *admission) shareOf(keyID string) *share {
	s, ok := a.byKey.Load(keyID)
	if !ok {
		first := newShare(a.config.keyMemory())
		first.cores = semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0)))
		if perSecond := a.config.MaxKeyRate; perSecond > 0 {
			first.rate = rate.NewLimiter(rate.Limit(perSecond), max(perSecond, minBurst))
		}
		s, _ = a.byKey.LoadOrStore(keyID, first)
	}
	return s.(*share)
}

// A ticket is what an admitted request holds until it leaves.
type ticket struct {
	key, all *share
	cost     int64
	huge     bool
}

// enter admits a request, or names the limit that it met. A key's requests queue
// among themselves first, so another key never waits behind more than a share.
func (a *admission) enter(ctx context.Context, r *request) (ticket, limit) {
	t := ticket{key: a.shareOf(r.key.ID), all: a.all, cost: cost(r.Envelope)}
	t.huge = t.cost > a.config.keyMemory()
	// Whoever has seen one old request must not be able to use up its key's rate.
	if t.key.rate != nil {
		if _, stale := a.config.skew(r); !stale && !t.key.rate.AllowN(a.config.Now(), 1) {
			return ticket{}, limitKeyRate
		}
	}
	if met := t.key.enter(ctx, t, a.config.MaxKeyInFlight, limitKeyInFlight); met != "" {
		return ticket{}, met
	}
	if met := t.all.enter(ctx, t, a.config.MaxInFlight, limitInFlight); met != "" {
		t.key.leave(t)
		return ticket{}, met
	}
	return t, ""
}

func (t ticket) leave() {
	t.all.leave(t)
	t.key.leave(t)
}

// queue returns what t takes of s. Huge requests queue apart, so that no other waits for them.
func (s *share) queue(t ticket) (*semaphore.Weighted, int64) {
	if t.huge {
		return s.huge, 1
	}
	return s.memory, t.cost
}

func (s *share) enter(ctx context.Context, t ticket, most int, met limit) limit {
	if s.inFlight.Add(1) <= int64(most) {
		if queue, n := s.queue(t); await(ctx, queue, n) {
			return ""
		}
		met = limitMemory
	}
	s.inFlight.Add(-1)
	return met
}

func (s *share) leave(t ticket) {
	queue, n := s.queue(t)
	queue.Release(n)
	s.inFlight.Add(-1)
}

// await takes n from s within queueTime, and soon enough to leave time for a decision.
func await(ctx context.Context, s *semaphore.Weighted, n int64) bool {
	if s.TryAcquire(n) {
		return true
	}
	deadline, _ := ctx.Deadline() // Handle has set one
	ctx, cancel := context.WithTimeout(ctx, min(queueTime, time.Until(deadline)-time.Second))
	defer cancel()
	return s.Acquire(ctx, n) == nil
}

// glance is how long rules may run without a place among their key's cores.
const glance = 2 * time.Millisecond

// evaluate runs the policy at length on only a few of a key's steps at a time.
// Rules can be slow on a small input, and many at once would leave other keys no
// processor. A step that is quick to judge does not wait for those.
func (j *judgement) evaluate(ctx context.Context, input *policy.Input) (policy.Verdict, error) {
	within := func(d time.Duration) (_ policy.Verdict, finished bool) {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		verdict := j.policy.Evaluate(ctx, input)
		return verdict, ctx.Err() == nil
	}
	cores := j.g.admission.shareOf(j.request.key.ID).cores
	if j.tx == nil { // one that holds a lock in the store must not queue
		if !cores.TryAcquire(1) {
			if verdict, finished := within(glance); finished {
				return verdict, nil
			} else if !await(ctx, cores, 1) {
				return policy.Verdict{}, limitRules
			}
		}
		defer cores.Release(1)
	}
	verdict, _ := within(evaluationTime) // rules that run out of time deny
	return verdict, nil
}

// cost estimates the memory that deciding a request takes. Its text is copied and
// searched, and each JSON value, shell word and command may become an object.
func cost(envelope acs.Value) int64 {
	text := envelope.String()
	count := func(separator string) int64 { return int64(strings.Count(text, separator)) }
	return 32<<10 + 16*int64(len(text)) + 64*count(" ") + 128*count(",") + 384*(count(";")+count("|")+count("&")+count(`\n`))
}
