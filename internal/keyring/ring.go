package keyring

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/store"
)

// RefreshInterval is how often a server should call [Ring.Refresh].
const RefreshInterval = 400 * time.Millisecond

// A Ring is the keys that a server accepts now.
type Ring struct {
	dir   Dir
	env   *Key
	store *store.Store

	keys    atomic.Pointer[map[string]*Key]
	revoked atomic.Pointer[map[string]string]
	own     atomic.Pointer[Identity] // nil until it is wanted

	mu    sync.Mutex // held while files are read
	stamp string     // of the files as they were then
}

// NewRing reads the keys in dir, and their revocations. Env may be nil.
func NewRing(ctx context.Context, dir Dir, env *Key, s *store.Store) (*Ring, error) {
	r := &Ring{dir: dir, env: env, store: s}
	if err := r.readFiles(); err != nil {
		return nil, err
	}
	return r, r.readRevocations(ctx)
}

// Refresh takes in what has changed. A damaged file costs only its own key, and
// is reported once. So that an outage is not reported twice, it says nothing of
// a store that cannot be read: no step is allowed while that lasts.
func (r *Ring) Refresh(ctx context.Context) error {
	_ = r.readRevocations(ctx)
	return r.readFiles()
}

func (r *Ring) readRevocations(ctx context.Context) error {
	revoked, err := r.store.Facts(ctx, store.Revocation)
	if err == nil {
		r.revoked.Store(&revoked)
	}
	return err
}

func (r *Ring) readFiles() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var stamp strings.Builder
	paths, err := jsonFiles(r.dir.agents())
	signing, _ := jsonFiles(r.dir.signing()) // an error comes again when they are read
	fmt.Fprintln(&stamp, err)
	for _, path := range append(paths, signing...) {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprintln(&stamp, path, info.Size(), info.ModTime())
		}
	}
	if stamp.String() == r.stamp {
		return nil
	}
	r.stamp = stamp.String()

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

// Signing returns the generation of those that signs at a time.
func (r *Ring) Signing(now time.Time) (*Signing, error) {
	own, err := r.Identity()
	if err != nil {
		return nil, err
	}
	s, err := own.Current(now)
	if err != nil {
		return nil, err
	}
	if _, revoked := (*r.revoked.Load())[s.ID]; revoked {
		return nil, fmt.Errorf("the signing key %s is revoked; give this replica the new contents of %s", s.ID, r.dir.signing())
	}
	return s, nil
}

// Find returns the key with this id, or nil if there is none or it is revoked.
func (r *Ring) Find(id string) *Key {
	k := (*r.keys.Load())[id]
	if k == nil && len(id) <= 256 {
		// A key must work as soon as it has been added.
		if _, err := os.Stat(r.dir.fileOf(id)); err == nil {
			_ = r.readFiles() // a damaged file leaves the key unknown
			k = (*r.keys.Load())[id]
		}
	}
	if _, revoked := (*r.revoked.Load())[id]; revoked || k == nil || k.wire == nil {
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
