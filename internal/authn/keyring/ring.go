package keyring

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/guardian/guardian/internal/store"
)

const (
	// RefreshInterval is how often a server should call [Ring.Refresh].
	RefreshInterval = 400 * time.Millisecond
	// MaxDelay is how long after a revocation a replica may still accept the key.
	MaxDelay = 2 * RefreshInterval
	// storeTimeout keeps one query that hangs from holding up those after it.
	storeTimeout = 3 * time.Second
)

// A Ring is the keys that a server accepts now.
type Ring struct {
	dir   Dir
	env   *Key
	store *store.Store

	keys    atomic.Pointer[map[string]*Key]
	revoked atomic.Pointer[revocations]
	own     atomic.Pointer[Identity] // nil until it is wanted

	mu         sync.Mutex // mu is held while files are read.
	stamp      string     // stamp has their names, sizes, times and modes at the last reading.
	fileErr    error      // fileErr is what was wrong with them then.
	storeReads singleflight.Group
}

// revocations are the revoked keys as the store had them at some time.
type revocations struct {
	byID   map[string]string
	readAt time.Time // when the query began
}

// NewRing reads the keys in dir, and their revocations. Env may be nil.
func NewRing(ctx context.Context, dir Dir, env *Key, s *store.Store) (*Ring, error) {
	r := &Ring{dir: dir, env: env, store: s}
	if err := r.readFiles(false); err != nil {
		return nil, err
	}
	return r, r.readRevocations(ctx)
}

// Refresh takes in what has changed, and reads again what could not be read before.
// A damaged file costs only its own key.
func (r *Ring) Refresh(ctx context.Context) error {
	fileErr := r.readFiles(true)
	return errors.Join(fileErr, r.readRevocations(ctx))
}

// readRevocations asks the store. Callers that come together share one query.
func (r *Ring) readRevocations(ctx context.Context) error {
	done := r.storeReads.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		began := time.Now()
		byID, err := r.store.Facts(ctx, store.Revocation)
		if err == nil {
			r.revoked.Store(&revocations{byID, began})
		}
		return nil, err
	})
	var err error
	select {
	case result := <-done:
		err = result.Err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("the revoked keys cannot be read from the store, so no step is allowed: %w", err)
	}
	return nil
}

// Revoked reports whether the store has a revocation of the key. Unlike [Ring.Find],
// it fails rather than go by what the store said more than [MaxDelay] ago.
func (r *Ring) Revoked(ctx context.Context, id string) (bool, error) {
	for oldest := time.Now().Add(-MaxDelay); r.revoked.Load().readAt.Before(oldest); {
		if err := r.readRevocations(ctx); err != nil {
			return false, err
		}
	}
	return r.KnownRevoked(id), nil
}

// KnownRevoked reports whether the key was revoked when the store was last read.
func (r *Ring) KnownRevoked(id string) bool {
	_, revoked := r.revoked.Load().byID[id]
	return revoked
}

// readFiles reads the keys if their files have changed. With retry, it also does so
// if one could not be read: mending that need not change the file.
func (r *Ring) readFiles(retry bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var stamp strings.Builder
	paths, err := jsonFiles(r.dir.agents())
	signing, _ := jsonFiles(r.dir.signing()) // an error comes again when they are read
	fmt.Fprintln(&stamp, err)
	for _, path := range append(paths, signing...) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.Size(), info.ModTime(), info.Mode())
		}
	}
	_, unreadable := errors.AsType[*fs.PathError](r.fileErr)
	if stamp.String() != r.stamp || retry && unreadable {
		r.stamp, r.fileErr = stamp.String(), r.load()
	}
	return r.fileErr
}

func (r *Ring) load() error {
	keys, err := r.dir.Keys(r.env)
	byID := make(map[string]*Key, len(keys))
	for _, k := range keys {
		byID[k.ID] = k
	}
	r.keys.Store(&byID)
	if r.own.Load() == nil {
		return err
	}
	own, ownErr := r.dir.Identity()
	if ownErr == nil {
		r.own.Store(&own)
	}
	return errors.Join(err, ownErr)
}

// Identity returns Guardian's own keys, which it makes on first use.
func (r *Ring) Identity() (Identity, error) {
	if own := r.own.Load(); own != nil {
		return *own, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	own, err := r.dir.EnsureIdentity()
	if err == nil {
		r.own.Store(&own)
	}
	return own, err
}

// Signing returns the generation of Guardian's own keys that signs at a time.
func (r *Ring) Signing(now time.Time) (*Signing, error) {
	own, err := r.Identity()
	if err != nil {
		return nil, err
	}
	s, err := own.Current(now)
	if err != nil {
		return nil, err
	}
	if r.KnownRevoked(s.ID) {
		return nil, fmt.Errorf("the signing key %s is revoked; give this replica the new contents of %s",
			s.ID, r.dir.signing())
	}
	return s, nil
}

// Find returns the key with this id, or nil if there is none or it is revoked.
func (r *Ring) Find(id string) *Key {
	k := (*r.keys.Load())[id]
	if k == nil && len(id) <= 256 {
		// A key must work as soon as it has been added.
		if _, err := os.Stat(r.dir.fileOf(id)); err == nil {
			_ = r.readFiles(false) // a damaged file leaves the key unknown
			k = (*r.keys.Load())[id]
		}
	}
	if r.KnownRevoked(id) || k == nil || k.wire == nil {
		return nil
	}
	return k
}

// Usable returns how many keys could sign a request now.
func (r *Ring) Usable() (n int) {
	for id := range *r.keys.Load() {
		if k := r.Find(id); k != nil && k.Status(time.Now()) == Active {
			n++
		}
	}
	return n
}
