// Package admission limits the load on Guardian. It bounds the requests at work, in
// number, memory and processor time, and keeps any one key from taking it all.
package admission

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

// queueTime is how long a request may wait for memory or for a core.
const queueTime = 1500 * time.Millisecond

// A Limit is the error of a request that was turned away. It names the setting that it met.
type Limit string

const (
	limitInFlight    Limit = "max-in-flight"
	limitKeyInFlight Limit = "max-key-in-flight"
	limitKeyRate     Limit = "max-key-rate"
	limitMemory      Limit = "max-memory"
	limitRules       Limit = "rules"
	limitSlowSigning Limit = "slh-dsa"
)

// Limits lists them all, for the metrics.
var Limits = []Limit{limitInFlight, limitKeyInFlight, limitKeyRate, limitMemory, limitRules, limitSlowSigning}

func (l Limit) Error() string { return "overloaded at the limit " + string(l) }

// A Config holds the limits. All but MaxKeyRate are required.
type Config struct {
	MaxInFlight    int // authentic requests at once
	MaxKeyInFlight int // those of one key
	MaxKeyRate     int // requests of one key in a second; 0 for no limit
	MaxMemory      int // bytes of the whole process
}

// A quarter of the memory is for requests at work, and a key may have half of that.
func (c Config) workMemory() int64 { return int64(c.MaxMemory / 4) }
func (c Config) keyMemory() int64  { return c.workMemory() / 2 }

// A Controller admits requests. It is safe for concurrent use.
type Controller struct {
	config  Config
	all     *share
	byKey   sync.Map // It maps a key's id to its *share. Only the operator makes keys.
	parsers [SizeClasses]*semaphore.Weighted
	signers *slowSigners
}

// New returns a Controller.
func New(config Config) *Controller {
	c := &Controller{config: config, all: newShare(config.workMemory()), signers: newSlowSigners()}
	for i := range c.parsers {
		c.parsers[i] = semaphore.NewWeighted(parserBytes)
	}
	return c
}

// A share is what one key may have at work, or all of them together.
type share struct {
	inFlight atomic.Int64
	memory   *semaphore.Weighted // first come, first served
	huge     *semaphore.Weighted // Requests that cost more than a key may have go one at a time.
	cores    *semaphore.Weighted // for evaluating rules
	rate     *rate.Limiter       // nil for no limit
}

func newShare(memory int64) *share {
	return &share{memory: semaphore.NewWeighted(memory), huge: semaphore.NewWeighted(1)}
}

func (c *Controller) shareOf(keyID string) *share {
	// minBurst lets a client open a session and take its first steps at any rate.
	const minBurst = 10
	s, ok := c.byKey.Load(keyID)
	if !ok {
		first := newShare(c.config.keyMemory())
		first.cores = semaphore.NewWeighted(int64(2 * runtime.GOMAXPROCS(0)))
		if perSecond := c.config.MaxKeyRate; perSecond > 0 {
			first.rate = rate.NewLimiter(rate.Limit(perSecond), max(perSecond, minBurst))
		}
		s, _ = c.byKey.LoadOrStore(keyID, first)
	}
	return s.(*share)
}

// CheckRate counts one request of a key, and returns a [Limit] if that is one too many.
func (c *Controller) CheckRate(keyID string, now time.Time) error {
	if limiter := c.shareOf(keyID).rate; limiter != nil && !limiter.AllowN(now, 1) {
		return limitKeyRate
	}
	return nil
}

// A Ticket is what an admitted request holds until it leaves.
type Ticket struct {
	key, all *share
	cost     int64
	huge     bool
}

// Enter admits a request, or returns the [Limit] that it met. A key's requests queue
// among themselves first, so another key never waits behind more than one share.
func (c *Controller) Enter(ctx context.Context, keyID string, envelope acs.Value) (Ticket, error) {
	t := Ticket{key: c.shareOf(keyID), all: c.all, cost: cost(envelope)}
	t.huge = t.cost > c.config.keyMemory()
	if err := t.key.enter(ctx, t, c.config.MaxKeyInFlight, limitKeyInFlight); err != nil {
		return Ticket{}, err
	}
	if err := t.all.enter(ctx, t, c.config.MaxInFlight, limitInFlight); err != nil {
		t.key.leave(t)
		return Ticket{}, err
	}
	return t, nil
}

// Leave gives back what t holds.
func (t Ticket) Leave() {
	t.all.leave(t)
	t.key.leave(t)
}

// queue returns what t takes of s. Huge requests queue apart, so that no other waits for them.
func (s *share) queue(t Ticket) (*semaphore.Weighted, int64) {
	if t.huge {
		return s.huge, 1
	}
	return s.memory, t.cost
}

func (s *share) enter(ctx context.Context, t Ticket, most int, met Limit) error {
	if s.inFlight.Add(1) <= int64(most) {
		queue, n := s.queue(t)
		if await(ctx, queue, n) {
			return nil
		}
		met = limitMemory
	}
	s.inFlight.Add(-1)
	return met
}

func (s *share) leave(t Ticket) {
	queue, n := s.queue(t)
	queue.Release(n)
	s.inFlight.Add(-1)
}

// await takes n from s within queueTime, and soon enough to leave time for a decision.
// The context must have a deadline.
func await(ctx context.Context, s *semaphore.Weighted, n int64) bool {
	if s.TryAcquire(n) {
		return true
	}
	deadline, _ := ctx.Deadline()
	ctx, cancel := context.WithTimeout(ctx, min(queueTime, time.Until(deadline)-time.Second))
	defer cancel()
	return s.Acquire(ctx, n) == nil
}

const (
	// rulesTime is the part of a request's time that rules may use. The rest is for
	// recording that they ran out.
	rulesTime = 2 * time.Second
	// quickRulesTime is how long rules may run without a place among their key's cores.
	quickRulesTime = 2 * time.Millisecond
)

// Evaluate runs a policy at length on only a few of a key's steps at a time.
// Rules can be slow on a small input, and many at once would leave other keys no
// processor. A step that is quick to judge does not wait for those.
func (c *Controller) Evaluate(
	ctx context.Context, keyID string, set *policy.Set, in *policy.Input,
) (policy.Verdict, error) {
	within := func(d time.Duration) (_ policy.Verdict, finished bool) {
		ctx, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		verdict := set.Evaluate(ctx, in)
		return verdict, ctx.Err() == nil
	}
	cores := c.shareOf(keyID).cores
	if !cores.TryAcquire(1) {
		verdict, finished := within(quickRulesTime)
		if finished {
			return verdict, nil
		}
		if !await(ctx, cores, 1) {
			return policy.Verdict{}, limitRules
		}
	}
	defer cores.Release(1)
	verdict, _ := within(rulesTime) // Rules that run out of time deny.
	return verdict, nil
}

// cost estimates the memory that deciding a request takes. Its text is copied and
// searched, and each JSON value, shell word and command may become an object.
func cost(envelope acs.Value) int64 {
	text := envelope.String()
	count := func(separator string) int64 { return int64(strings.Count(text, separator)) }
	commands := count(";") + count("|") + count("&") + count(`\n`)
	return 32<<10 + 16*int64(len(text)) + 64*count(" ") + 128*count(",") + 384*commands
}

// Larger messages wait for memory before any key is known. Each waits only for
// those of its own class, so that a flood of one size delays no other.
const (
	// SmallMessage is the size of the largest that never waits.
	SmallMessage = 8 << 10
	// SizeClasses is how many classes there are.
	SizeClasses = 3
)

// SizeClass returns the class of a message, from 0.
func SizeClass(size int) int {
	switch {
	case size <= 64<<10:
		return 0
	case size <= 512<<10:
		return 1
	}
	return 2
}

// parserBytes is how much of each class is parsed at once. A larger message goes alone.
const parserBytes = 2 << 20

// Parse is [acs.Parse], with a bound on how many large messages are parsed at once.
func (c *Controller) Parse(ctx context.Context, message []byte) (acs.Value, error) {
	if len(message) <= SmallMessage {
		return acs.Parse(message)
	}
	parser := c.parsers[SizeClass(len(message))]
	// More than one for each core would only slow down everything else.
	weight := int64(min(max(len(message), parserBytes/runtime.GOMAXPROCS(0)), parserBytes))
	if !await(ctx, parser, weight) {
		return acs.Value{}, Overloaded()
	}
	defer parser.Release(weight)
	return acs.Parse(message)
}

// Overloaded returns the refusal of a message that there is no memory to read.
func Overloaded() *acs.Error {
	return acs.Errorf(acs.CodeSessionRefused, "overloaded",
		"too many large messages came at once; send it again later, or raise max-memory")
}
