package authn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
)

// Keys changes the keys of one deployment.
//
// A key is a file, which cannot commit with its record. So a new key's file is drafted,
// then recorded, and only then given its name. A crash can leave a record without its
// key, but never a key in force without its record.
type Keys struct {
	Dir   keyring.Dir
	Env   *keyring.Key // Env is the agent's key in the environment, or nil.
	Store store.Location
	// Notify tells the operator what is no part of the result.
	Notify func(format string, args ...any)
}

// record is [Record] on the deployment's store, which it creates if there is none yet.
func (ks Keys) record(ctx context.Context, act Act, writes ...store.Write) error {
	if err := CheckStore(ks.Store); err != nil {
		return err
	}
	s, err := store.Create(ctx, ks.Store)
	if err != nil {
		return err
	}
	defer s.Close()
	return Record(ctx, s, act, writes...)
}

// CheckStore refuses a place where no server would see a change to a key or a token.
func CheckStore(at store.Location) error {
	if at.LacksURL() {
		return input.Errorf("this data folder is served from Postgres, where the change must be recorded; " +
			"give the --database-url that `guardian serve` uses")
	}
	return nil
}

// recordNewKey records an act that must be in the log before its key is in force.
func (ks Keys) recordNewKey(ctx context.Context, act Act) error {
	if err := ks.record(ctx, act); err != nil {
		return fmt.Errorf("no key was added, because the log cannot record it: %w", err)
	}
	return nil
}

// Add puts k in force, with the secret or public key in a file, or with a new secret
// if from has no path.
func (ks Keys) Add(ctx context.Context, k *keyring.Key, from keyring.Source) error {
	k.Algorithm, k.Answer = keyring.Algorithm(k.Algorithm), keyring.Algorithm(k.Answer)
	if err := k.Fill(from); err != nil {
		return input.Invalid(err)
	}
	act := Act{Method: "keys/add", Target: k.ID, Reason: "a key for " + k.Algorithm}
	if from.Path != "" {
		act.Method = "keys/import"
	}
	return ks.Dir.AddRecorded(k, func() error { return ks.recordNewKey(ctx, act) })
}

// Rotate adds a successor with the settings of an agent's key, which stops at the
// handover. Next has only an id and perhaps an algorithm. It takes the public key in
// publicFile, or gets a new secret if that is empty.
func (ks Keys) Rotate(
	ctx context.Context, oldID string, next *keyring.Key, publicFile string, handover time.Time,
) error {
	old := ks.Dir.Find(oldID, ks.Env)
	if old == nil || old.File() == "" {
		return fmt.Errorf("the data folder has no key %q; for one in the environment, "+
			"use `guardian keys add NEW --succeeds OLD`", oldID)
	}
	from := keyring.Source{Path: publicFile, AlgorithmChosen: next.Algorithm != ""}
	imported := old.Public != nil && old.Secret == nil && old.Revoked.IsZero()
	if imported && from == (keyring.Source{}) {
		return input.Errorf("only its agent has the private half of %q; give --public-key FILE "+
			"to keep it so, or --algorithm to make the new key here", old.ID)
	}
	next.Algorithm, next.Succeeds = cmp.Or(keyring.Algorithm(next.Algorithm), old.Algorithm), []string{old.ID}
	next.Agents, next.Answer, next.Vouch = old.Agents, old.Answer, old.Vouch
	next.Ask, next.Modify = old.Ask, old.Modify
	if err := next.Fill(from); err != nil {
		return input.Invalid(err)
	}
	if publicFile != "" && next.Public == nil {
		return input.Errorf("a public key that is not PEM needs --algorithm")
	}

	if !old.NotAfter.IsZero() && old.NotAfter.Before(handover) {
		handover = old.NotAfter
	}
	act := rotation(old.ID, next.ID, handover)
	if err := ks.Dir.AddRecorded(next, func() error { return ks.recordNewKey(ctx, act) }); err != nil {
		return err
	}
	if err := old.Expire(handover); err != nil {
		return fmt.Errorf("%s is added, but %s has no end; revoke it: %w", next.ID, old.ID, err)
	}
	time.Sleep(keyring.MaxDelay) // by then every running replica has seen the files
	ks.Notify("%s", act.Reason)
	return nil
}

func rotation(oldID, nextID string, handover time.Time) Act {
	reason := fmt.Sprintf("%s replaces %s, which stops at %s", nextID, oldID, handover.Format(time.RFC3339))
	return Act{Method: "keys/rotate", Target: oldID, Reason: reason}
}

// RotateSigning publishes the next generation of Guardian's own keys, which signs from
// the handover, and returns its id.
func (ks Keys) RotateSigning(ctx context.Context, handover time.Time) (string, error) {
	own, err := ks.Dir.Identity()
	if err != nil {
		return "", input.Invalid(err)
	}
	next, act, err := ks.addGeneration(ctx, own, handover)
	if err != nil {
		return "", err
	}
	time.Sleep(keyring.MaxDelay)
	ks.Notify("%s", act.Reason)
	return next.ID, nil
}

func (ks Keys) addGeneration(
	ctx context.Context, own keyring.Identity, handover time.Time,
) (next *keyring.Signing, act Act, err error) {
	next, err = ks.Dir.Rotate(own, handover, func(id string) error {
		act = rotation(own[len(own)-1].ID, id, handover)
		return ks.recordNewKey(ctx, act)
	})
	return next, act, err
}

// Revoke returns once every running replica refuses a key. It returns the id that it has
// revoked, and whether that is a generation of Guardian's own keys. With force, it also
// revokes an id that is unknown here.
//
// An agent's secret is erased first, so that a leak is stopped even while the store is down.
func (ks Keys) Revoke(ctx context.Context, id string, force bool) (_ string, signing bool, _ error) {
	now := time.Now().UTC().Truncate(time.Second)
	own, _ := ks.Dir.Identity() // there may be none yet
	generation, agent := own.Find(id), ks.Dir.Find(id, ks.Env)
	switch {
	case generation != nil:
		id = generation.ID
		if err := ks.revokeGeneration(ctx, own, generation, now); err != nil {
			return "", false, err
		}
	case agent != nil:
		if err := agent.Revoke(now); err != nil {
			ks.Notify("guardian: the secret stays in %s: %v", agent.File(), err)
		}
	case !force:
		return "", false, fmt.Errorf("there is no key %q; see `guardian keys list`, "+
			"or add --force if only a server's environment has it", id)
	}
	act := Act{Method: "keys/revoke", Target: id, Reason: "the key was revoked"}
	if err := ks.record(ctx, act, store.KeyRevocation{KeyID: id, At: now}); err != nil {
		return "", false, fmt.Errorf("replicas with their own copy of the key still accept it; "+
			"run this again once the store is back: %w", err)
	}
	time.Sleep(keyring.MaxDelay)
	return id, generation != nil, nil
}

// revokeGeneration first adds a successor if s is the generation that signs.
func (ks Keys) revokeGeneration(
	ctx context.Context, own keyring.Identity, s *keyring.Signing, now time.Time,
) error {
	if current, _ := own.Current(now); current == s {
		if _, _, err := ks.addGeneration(ctx, own, now); err != nil {
			return err
		}
	}
	return s.Revoke(cmp.Or(s.Revoked, now))
}

// A ListedKey is a key without its secret.
type ListedKey struct {
	*keyring.Key
	Use    string `json:"use"` // Use is "agent" or "signing".
	State  string `json:"state"`
	Source string `json:"source"` // Source is the key's file, or "environment".
}

// List returns the keys of agents, and then Guardian's own.
func (ks Keys) List(ctx context.Context) (listed []ListedKey, _ error) {
	keys, err := ks.Dir.Keys(ks.Env)
	if err != nil {
		return nil, input.Invalid(err)
	}
	revoked, err := ks.revocations(ctx)
	if err != nil {
		return nil, err
	}
	own, err := ks.Dir.Identity()
	if err != nil && !errors.Is(err, keyring.ErrNoIdentity) {
		return nil, input.Invalid(err)
	}
	for _, k := range keys {
		k.Secret = nil
		if at, err := time.Parse(time.RFC3339, revoked[k.ID]); err == nil {
			k.Revoked = at
		}
		listed = append(listed, ListedKey{k, "agent", k.Status(time.Now()), cmp.Or(k.File(), "environment")})
	}
	for _, s := range own {
		k := &keyring.Key{ID: s.ID, Algorithm: acs.MLDSA65, Revoked: s.Revoked}
		k.NotBefore, k.NotAfter = s.NotBefore, own.NotAfter(s)
		state := strings.Replace(k.Status(time.Now()), "expired", "retired", 1)
		listed = append(listed, ListedKey{k, "signing", state, s.File()})
	}
	return listed, nil
}

// revocations returns when each key was revoked, if there is a store yet.
func (ks Keys) revocations(ctx context.Context) (map[string]string, error) {
	s, err := store.Open(ctx, ks.Store)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrNotMigrated) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.Facts(ctx, store.Revocation)
}
