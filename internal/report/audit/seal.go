package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// DefaultSealInterval is how often a server seals, if there is anything new.
const DefaultSealInterval = 5 * time.Second

// sealBatch bounds the memory of one seal and the length of its transaction.
const sealBatch = 1 << 16

// Bind checks that a store belongs to the Guardian of id. A new one does from now on.
func Bind(ctx context.Context, s *store.Store, id keyring.Identity) error {
	owner, err := s.Establish(ctx, store.Fingerprint, "signing", []byte(id[0].GuardianID))
	if err == nil && string(owner) != id[0].GuardianID {
		return fmt.Errorf("this database is sealed with the signing keys of %q; "+
			"give every replica the same contents of data-dir", owner)
	}
	return err
}

// Seal adds every record committed so far to the tree, and returns the signed
// checkpoint that covers them. Any number of replicas may call it at once.
func Seal(ctx context.Context, s *store.Store, id keyring.Identity) ([]byte, error) {
	if err := Bind(ctx, s, id); err != nil {
		return nil, err
	}
	through, err := s.Settled(ctx)
	if err != nil {
		return nil, err
	}
	for {
		last, err := s.Tree.LastSeal(ctx)
		if err != nil {
			return nil, err
		}
		next, tiles, err := extend(ctx, s, id, last, through)
		if err != nil || next.N == last.N {
			return next.Note, err
		}
		err = s.Tree.AddSeal(ctx, next, tiles)
		if err != nil && !errors.Is(err, store.ErrStale) {
			return nil, err
		}
	}
}

// extend returns the seal that follows last, or one with the same N if none is needed.
func extend(
	ctx context.Context, s *store.Store, id keyring.Identity, last store.Seal, through int64,
) (next store.Seal, _ []*store.Tile, err error) {
	t, keys := newTree(ctx, s), id.KeySet()
	c, revoked := auditchain.Checkpoint{Origin: keys.GuardianID}, false
	if last.N > 0 {
		c, _, err = auditchain.OpenCheckpoint(last.Note, keys)
		if err != nil {
			// The log must go on after a key is revoked, under a new signature.
			keys.Revoked, revoked = nil, true
			c, _, err = auditchain.OpenCheckpoint(last.Note, keys)
		}
		if err != nil {
			return next, nil, fmt.Errorf("the last stored checkpoint is not to be built on: %w", err)
		}
		// Signing what the database says would vouch for its owner's edits.
		err = t.require(c, "the stored tree does not match its last checkpoint; run `guardian audit verify`")
		if err != nil {
			return next, nil, err
		}
	}

	next = last
	for record, err := range s.Tree.Digests(ctx, last.LastID, through, sealBatch) {
		if err == nil {
			err = t.grow(c.Size, record)
		}
		if err != nil {
			return next, nil, err
		}
		c.Size, next.LastID = c.Size+1, record.ID
	}
	if next.LastID != last.LastID || revoked {
		next.N++
	} else if last.N > 0 {
		return last, nil, nil
	}
	if c.Root, err = tlog.TreeHash(c.Size, t); err != nil {
		return next, nil, err
	}
	signing, err := id.Current(time.Now())
	if err == nil {
		next.Note, err = signing.SignCheckpoint(c)
	}
	return next, slices.Collect(maps.Values(t.grown)), err
}

// AwaitSeal waits until a server has sealed every record committed so far, and
// reports false if patience runs out.
func AwaitSeal(ctx context.Context, s *store.Store, patience time.Duration) (bool, error) {
	through, err := s.Settled(ctx)
	for end := time.Now().Add(patience); err == nil; time.Sleep(tailInterval) {
		var last store.Seal
		last, err = s.Tree.LastSeal(ctx)
		if err == nil && (last.LastID >= through || time.Now().After(end)) {
			return last.LastID >= through, nil
		}
	}
	return false, err
}
