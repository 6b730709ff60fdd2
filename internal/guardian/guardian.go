// Package guardian is the decision pipeline. Every transport hands it raw bytes
// through [Guardian.Handle] and sends back what it returns.
//
// It keeps two promises. No decision leaves before its record is committed; the
// one exception is a denial that says so. And no failure becomes permission:
// once a request is authentic, whatever goes wrong gives a signed denial in time.
package guardian

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
	"github.com/guardian/guardian/pkg/provenance"
)

const (
	// Timeout is how long agents are told to wait.
	Timeout = 5 * time.Second
	// Deadline is when Guardian gives up on a request, so that its denial still
	// arrives inside Timeout.
	Deadline = 4 * time.Second
	// evaluationTime is the part of that which rules may use. The rest is for
	// recording that they ran out.
	evaluationTime = 2 * time.Second
)

// Defaults for [Config].
const (
	DefaultSkewWindow   = 5 * time.Minute
	DefaultMaxBytes     = 4 << 20
	DefaultMaxInFlight  = 2048
	DefaultMaxDeferrals = 5
	DefaultMaxMemory    = 256 << 20
)

// Profiles are the conformance profiles that are built.
var Profiles = []string{acs.ProfileCore, profileProvenance, acs.ProfileInspect, acs.ProfileInspectDynamic, acs.ProfileTrace, acs.ProfileCrypto, acs.ProfileAudit}

// A Config is what a Guardian is made of. The first group is required.
type Config struct {
	Store     *store.Store
	Keys      *keyring.Ring
	DigestKey []byte // keys the digests of arguments; the same on every replica
	Policy    *policy.Set
	Log       *slog.Logger

	Profiles       []string        // those to accept; nil for all
	Retain         Retention       // "" for RetainMasked
	Mask           []Mask          // what to hide in stored requests, besides detected secrets
	Observe        bool            // record the policy's verdicts without enforcing them
	Pin            Pinning         // "" for PinFirstSight
	Self           policy.Guardian // what rules are told about this Guardian
	Announce       bool            // queue each new approval for a webhook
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
	// Observers are shown each answer.
	Observers []Observer
	// Overloaded is told the limit that an authentic request met.
	Overloaded func(limit string)
	// Trace says where steps are reported. With nowhere, acs-trace is not accepted.
	Trace acs.TraceEmission
	// Inspect is shown each input before the policy is.
	Inspect func(*policy.Input)
}

// A Guardian decides steps. It is safe for concurrent use.
type Guardian struct {
	config     Config
	policy     atomic.Pointer[policy.Set]
	sessions   *sessions
	vault      *vault
	losses     *losses
	unstored   *unstored
	familiar   *lru.Cache[string, struct{}]
	raised     *lru.Cache[auditchain.Hash, struct{}]
	slow       *slowPool
	parsers    parsers
	admission  *admission
	digesters  sync.Pool // of HMACs under the digest key
	lineageKey provenance.Key

	// Anyone can cause a refusal, and an outage fails every request, so these
	// limit how much of either reaches the log.
	refusalLog, failureLog *rate.Limiter
	keyLogs                sync.Map // a *rate.Limiter for each key
}

// New returns a Guardian, if the store was made with the same digest key.
func New(ctx context.Context, config Config) (*Guardian, error) {
	config.Retain = cmp.Or(config.Retain, RetainMasked)
	config.SkewWindow = cmp.Or(config.SkewWindow, DefaultSkewWindow)
	config.MaxBytes = cmp.Or(config.MaxBytes, DefaultMaxBytes)
	config.MaxInFlight = cmp.Or(config.MaxInFlight, DefaultMaxInFlight)
	config.MaxKeyInFlight = cmp.Or(config.MaxKeyInFlight, (config.MaxInFlight+1)/2)
	config.MaxMemory = cmp.Or(config.MaxMemory, DefaultMaxMemory)
	config.MaxDeferrals = cmp.Or(config.MaxDeferrals, DefaultMaxDeferrals)
	if config.Profiles == nil {
		config.Profiles = Profiles
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	g := &Guardian{
		config:     config,
		unstored:   newUnstored(),
		familiar:   newFamiliar(),
		slow:       newSlowPool(),
		parsers:    newParsers(),
		admission:  newAdmission(&config),
		refusalLog: rate.NewLimiter(1, 20),
		failureLog: rate.NewLimiter(1, 20),
	}
	g.raised, _ = lru.New[auditchain.Hash, struct{}](maxRaised) // fails only for a size below 1
	g.digesters.New = func() any { return hmac.New(sha256.New, config.DigestKey) }
	g.lineageKey = provenance.Key(g.keyed([]byte("provenance fingerprints")).Bytes())
	g.vault = newVault(g.keyed([]byte("session state")))
	g.sessions = newSessions(config.Store, g.vault, config.Log, cmp.Or(config.CacheBytes, config.MaxMemory/4))
	var err error
	if g.losses, err = newLosses(config.LossDir); err != nil {
		return nil, fmt.Errorf("reading the lost steps that wait to be recorded: %w", err)
	}

	if err := g.bind(ctx); err != nil {
		return nil, err
	}
	return g, g.SetPolicy(ctx, config.Policy)
}

// bind checks that the store was made with this digest key. A new one is from now on.
func (g *Guardian) bind(ctx context.Context) error {
	fingerprint := g.keyed([]byte("fingerprint")).Bytes()
	stored, err := g.config.Store.Establish(ctx, store.Fingerprint, "digest", fingerprint)
	if err == nil && !bytes.Equal(stored, fingerprint) {
		return errors.New("this database was made with another digest.key; give every replica the same contents of data-dir")
	}
	return err
}

// Rebind stores again what [New] and [Guardian.SetPolicy] stored, for a store that may have lost it.
func (g *Guardian) Rebind(ctx context.Context) error {
	set := g.Policy()
	_, err := g.config.Store.Establish(ctx, store.PolicyVersion, set.Version(), []byte(set.Text()))
	return errors.Join(err, g.bind(ctx))
}

// MaxBytes returns the size of the largest message that Handle takes.
func (g *Guardian) MaxBytes() int { return g.config.MaxBytes }

// MaxMemory returns the bytes of memory that the process is to stay within.
func (g *Guardian) MaxMemory() int { return g.config.MaxMemory }

// Ready reports whether a decision could be recorded now.
func (g *Guardian) Ready(ctx context.Context) error { return g.config.Store.Ready(ctx) }

// SignInKey returns the key that seals the console's cookies, the same on every replica.
func (g *Guardian) SignInKey() [32]byte { return g.keyed([]byte("console sign-in")) }

// keyed returns a digest under the digest key. Some digests are published and
// some are keys, so each use starts its data in a way that no other can.
func (g *Guardian) keyed(data []byte) auditchain.Hash {
	mac := g.digesters.Get().(hash.Hash)
	defer g.digesters.Put(mac)
	mac.Reset()
	mac.Write(data)
	return auditchain.Hash(mac.Sum(nil))
}
