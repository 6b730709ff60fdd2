// Package guardian is the way in for agents. Every transport hands raw bytes to
// [Guardian.Handle], which admits, verifies, has package decide decide, and signs.
//
// It keeps two promises. No decision leaves before its record is committed; the
// one exception is a denial that says so. And no failure becomes permission:
// once a request is authentic, whatever goes wrong gives a signed denial in time.
package guardian

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/decide"
	"github.com/guardian/guardian/internal/decide/handshake"
	"github.com/guardian/guardian/internal/decide/pins"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/effect"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

const (
	// Timeout is how long agents are told to wait.
	Timeout = 5 * time.Second
	// Deadline is when Guardian gives up on a request, so that its denial still
	// arrives inside Timeout.
	Deadline = 4 * time.Second
)

// Defaults for [Config].
const (
	DefaultSkewWindow   = 5 * time.Minute
	DefaultMaxBytes     = 4 << 20
	DefaultMaxInFlight  = 2048
	DefaultMaxDeferrals = 5
	DefaultMaxMemory    = 256 << 20
)

// A Config is what a Guardian is made of. The first group is required.
type Config struct {
	Store     *store.Store
	Keys      *keyring.Ring
	DigestKey []byte // It must be the same on every replica.
	Policy    *policy.Set
	Log       *slog.Logger

	Profiles       []string         // those to accept; nil for all
	Retain         redact.Retention // "" for RetainMasked
	Mask           []redact.Mask    // what to hide in stored requests, besides detected secrets
	Observe        bool             // record the policy's verdicts without enforcing them
	Pin            pins.Mode        // "" for FirstSight
	Self           policy.Guardian  // what rules are told about this Guardian
	Announce       bool             // queue each new approval for a webhook
	SkewWindow     time.Duration
	MaxBytes       int // of one message
	MaxInFlight    int // authentic requests at once
	MaxKeyInFlight int // those of one key; 0 for half of MaxInFlight
	MaxKeyRate     int // of one key in a second; 0 for no limit
	MaxMemory      int // of the process, in bytes, which the queues and the cache take shares of
	MaxDeferrals   int // in one session
	CacheBytes     int // for the state of idle sessions; 0 for a quarter of MaxMemory
	Now            func() time.Time
	// LossDir is where lost steps wait while the store is down; "" for only in memory.
	LossDir string
	// Observers are shown each answer, and each record that is no answer.
	Observers []observe.Observer
	// Overloaded is told the limit that an authentic request met.
	Overloaded func(limit string)
	// Trace says where steps are reported. With nowhere, acs-trace is not accepted.
	Trace acs.TraceEmission
	// Inspect is shown each input before the policy is.
	Inspect func(*policy.Input)
}

func (c *Config) setDefaults() {
	c.Retain = cmp.Or(c.Retain, redact.RetainMasked)
	c.SkewWindow = cmp.Or(c.SkewWindow, DefaultSkewWindow)
	c.MaxBytes = cmp.Or(c.MaxBytes, DefaultMaxBytes)
	c.MaxInFlight = cmp.Or(c.MaxInFlight, DefaultMaxInFlight)
	c.MaxKeyInFlight = cmp.Or(c.MaxKeyInFlight, (c.MaxInFlight+1)/2)
	c.MaxMemory = cmp.Or(c.MaxMemory, DefaultMaxMemory)
	c.MaxDeferrals = cmp.Or(c.MaxDeferrals, DefaultMaxDeferrals)
	c.CacheBytes = cmp.Or(c.CacheBytes, c.MaxMemory/4)
	if c.Profiles == nil {
		c.Profiles = handshake.Profiles
	}
	if c.Now == nil {
		c.Now = time.Now
	}
}

// A Guardian answers agents. Through its embedded parts it also takes the acts of
// operators and the reports of sinks. It is safe for concurrent use.
type Guardian struct {
	*operator.Service
	*effect.Recorder

	config    Config
	decider   *decide.Decider
	admission *admission.Controller
	observer  observe.Observer
	// strongSigning holds the sessions that have asked for stronger signatures than their
	// key gives. It outlives their state, which an outage takes away.
	strongSigning *lru.Cache[auditchain.Hash, struct{}]

	// Anyone can cause a refusal, so these logs have a limited rate.
	refusalLog *slog.Logger
	keyLogs    sync.Map // It has a *slog.Logger for each key.
}

// New returns a Guardian, if the store was made with the same digest key.
func New(ctx context.Context, config Config) (g *Guardian, err error) {
	config.setDefaults()
	failureLog := observe.LimitLog(config.Log, time.Second, 20)
	g = &Guardian{
		config:     config,
		observer:   observe.All(failureLog, config.Observers...),
		refusalLog: observe.LimitLog(config.Log, time.Second, 20),
		admission: admission.New(admission.Config{
			MaxInFlight:    config.MaxInFlight,
			MaxKeyInFlight: config.MaxKeyInFlight,
			MaxKeyRate:     config.MaxKeyRate,
			MaxMemory:      config.MaxMemory,
		}),
	}
	g.strongSigning, _ = lru.New[auditchain.Hash, struct{}](1 << 16) // It fails only for a size below 1.

	key := digest.NewKey(config.DigestKey)
	policyText := func() string { return g.Policy().Text() }
	env := &step.Env{
		Store:    config.Store,
		Keys:     config.Keys,
		Digest:   key,
		Redactor: &redact.Redactor{Retain: config.Retain, Masks: config.Mask, Digest: key, PolicyText: policyText},
		Rejected: admission.NewRejectedIDs(),
		Now:      config.Now,
		Observe:  config.Observe,
		Announce: config.Announce,
	}
	g.decider, err = decide.New(decide.Config{
		Env:       env,
		Admission: g.admission,
		Handshake: handshake.Server{
			Profiles: config.Profiles, Timeout: Timeout, SkewWindow: config.SkewWindow, Trace: config.Trace,
		},
		Sessions:     session.Config{Observer: g.observer, CacheBytes: config.CacheBytes, Log: config.Log},
		FailureLog:   failureLog,
		Pin:          config.Pin,
		Self:         config.Self,
		MaxDeferrals: config.MaxDeferrals,
		LossDir:      config.LossDir,
		Inspect:      config.Inspect,
	})
	if err != nil {
		return nil, err
	}
	g.Service = operator.New(env, g.decider.Sessions, config.Log)
	g.Recorder = effect.NewRecorder(env, g.decider.Sessions)

	if err := g.bindStore(ctx); err != nil {
		return nil, err
	}
	return g, g.SetPolicy(ctx, config.Policy)
}

// bindStore checks that the store was made with this digest key. A new store is from now on.
func (g *Guardian) bindStore(ctx context.Context) error {
	fingerprint := g.decider.Digest.Sum([]byte("fingerprint")).Bytes()
	stored, err := g.config.Store.Establish(ctx, store.Fingerprint, "digest", fingerprint)
	if err == nil && !bytes.Equal(stored, fingerprint) {
		return errors.New("this database was made with another digest.key; " +
			"give every replica the same contents of data-dir")
	}
	return err
}

// Rebind stores again what [New] stored, for a store that may have lost it.
func (g *Guardian) Rebind(ctx context.Context) error {
	return errors.Join(g.StorePolicy(ctx, g.Policy()), g.bindStore(ctx))
}

// Run does the work that no request waits for, until ctx ends. It records lost
// steps, and erases what lapsed approvals showed.
func (g *Guardian) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { g.decider.Losses.Run(ctx) })
	for ticks := time.Tick(10 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			_ = g.config.Store.CloseLapsed(ctx, g.config.Now()) // It is tried again.
		}
	}
}

// Rehearse has the next steps decided by a policy, which is only observed if onlyObserve
// is set, and records nothing of that. No request may be under way.
func (g *Guardian) Rehearse(set *policy.Set, onlyObserve bool) {
	g.decider.InForce.Store(set)
	g.decider.Observe = onlyObserve
}

// MaxBytes returns the size of the largest message that Handle takes.
func (g *Guardian) MaxBytes() int { return g.config.MaxBytes }

// MaxMemory returns the bytes of memory that the process is to stay within.
func (g *Guardian) MaxMemory() int { return g.config.MaxMemory }

// Ready reports whether a decision could be recorded now.
func (g *Guardian) Ready(ctx context.Context) error { return g.config.Store.Ready(ctx) }

// SignInKey returns the key that seals the console's cookies, the same on every replica.
func (g *Guardian) SignInKey() [32]byte { return g.decider.Digest.Sum([]byte("console sign-in")) }
