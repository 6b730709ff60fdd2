package keyring

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/text/input"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Signing is one generation of Guardian's own keys, one for each algorithm.
type Signing struct {
	ID         string          `json:"id"`
	GuardianID string          `json:"guardian_id"`
	NotBefore  time.Time       `json:"not_before"`
	Revoked    time.Time       `json:"revoked_at,omitzero"`
	Pairs      map[string]pair `json:"keys"` // by algorithm

	wire map[string]*acs.Key
	file string
}

type pair struct {
	Public []byte `json:"public_key"`
	Secret []byte `json:"secret,omitempty"`
}

// ownAlgorithms are those that every generation has. One that is added later must be
// optional, since older files lack it.
var ownAlgorithms = []string{acs.MLDSA65, acs.SLHDSA128s, acs.ECDSAP256, acs.MLDSA65ECDSAP256, auditchain.Ed25519}

// keyID gives the generation's own id to the key that other ACS tools pin.
func (s *Signing) keyID(algorithm string) string {
	if algorithm == acs.MLDSA65 {
		return s.ID
	}
	return s.ID + "/" + strings.ToLower(algorithm)
}

// Wire returns the key that signs answers with an algorithm.
func (s *Signing) Wire(algorithm string) *acs.Key { return s.wire[algorithm] }

// File returns where s is kept.
func (s *Signing) File() string { return s.file }

// SignCheckpoint signs with Ed25519, ML-DSA-65 and any more algorithms.
func (s *Signing) SignCheckpoint(c auditchain.Checkpoint, more ...string) ([]byte, error) {
	keys := []*acs.Key{s.wire[acs.MLDSA65]}
	for _, algorithm := range more {
		keys = append(keys, s.wire[algorithm])
	}
	return c.Sign(ed25519.NewKeyFromSeed(s.Pairs[auditchain.Ed25519].Secret), keys...)
}

// derive makes a key ready for use, and returns its public half.
func (s *Signing) derive(algorithm string, secret []byte) ([]byte, error) {
	if algorithm == auditchain.Ed25519 {
		if len(secret) != ed25519.SeedSize {
			return nil, errors.New("it has no Ed25519 key")
		}
		return ed25519.NewKeyFromSeed(secret).Public().(ed25519.PublicKey), nil
	}
	key, err := acs.NewPrivateKey(s.keyID(algorithm), algorithm, secret)
	if err != nil {
		return nil, err
	}
	s.wire[algorithm] = key
	return key.Public(), nil
}

func readSigning(path string) (*Signing, error) {
	s := &Signing{file: path, wire: map[string]*acs.Key{}}
	if err := readJSON(path, s); err != nil || !s.Revoked.IsZero() {
		return s, err
	}
	for _, algorithm := range ownAlgorithms {
		public, err := s.derive(algorithm, s.Pairs[algorithm].Secret)
		if err != nil {
			return nil, err
		}
		if !slices.Equal(public, s.Pairs[algorithm].Public) {
			return nil, fmt.Errorf("the halves of its %s key do not match", algorithm)
		}
	}
	return s, nil
}

// Revoke takes the secrets out of the file of s. What it signed no longer verifies.
func (s *Signing) Revoke(at time.Time) error {
	for algorithm, p := range s.Pairs {
		s.Pairs[algorithm] = pair{Public: p.Public}
	}
	s.Revoked, s.wire = at, nil
	return writeJSON(s.file, s, os.Rename)
}

// An Identity is every generation of a Guardian's keys, oldest first.
type Identity []*Signing

// ErrNoIdentity says that a data folder holds none of Guardian's own keys.
var ErrNoIdentity = errors.New("holds no signing keys; give the --data-dir that `guardian serve` uses")

func (d Dir) signing() string { return filepath.Join(string(d), "signing") }

// Identity reads Guardian's own keys.
func (d Dir) Identity() (Identity, error) {
	paths, err := jsonFiles(d.signing())
	if err != nil {
		return nil, err
	}
	var id Identity
	for _, path := range paths {
		s, err := readSigning(path)
		if err != nil {
			return nil, fmt.Errorf("signing key %s: %w; restore it from a backup", path, err)
		}
		id = append(id, s)
	}
	if id == nil {
		return nil, fmt.Errorf("%s %w", d, ErrNoIdentity)
	}
	return id, nil
}

// EnsureIdentity is [Dir.Identity], and makes the first generation if there is
// none. Processes that do so at the same time all get the same one.
func (d Dir) EnsureIdentity() (Identity, error) {
	id, err := d.Identity()
	if !errors.Is(err, ErrNoIdentity) {
		return id, err
	}
	// The first is dated back, for clients whose clocks are behind.
	_, err = d.Rotate(nil, time.Now().Add(-time.Hour), func(string) error { return nil })
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return d.Identity()
}

// Rotate adds the generation that follows id, which signs from the given time. It is
// published as soon as record has succeeded with its id.
func (d Dir) Rotate(id Identity, from time.Time, record func(id string) error) (*Signing, error) {
	s := &Signing{
		GuardianID: fmt.Sprintf("guardian-%x", random(6)),
		NotBefore:  from.UTC().Truncate(time.Second),
		Pairs:      map[string]pair{},
		wire:       map[string]*acs.Key{},
	}
	n := 1
	if id != nil {
		last := id[len(id)-1]
		// If the file was renamed, n is wrong and publishing fails on the name that is taken.
		_, _ = fmt.Sscanf(filepath.Base(last.file), "%d.json", &n)
		s.GuardianID, n = last.GuardianID, n+1
	}
	s.ID = fmt.Sprint(s.GuardianID, "-", n)
	s.file = filepath.Join(d.signing(), fmt.Sprintf("%06d.json", n))
	for _, algorithm := range ownAlgorithms {
		p, err := pair{Secret: random(ed25519.SeedSize)}, error(nil)
		if algorithm != auditchain.Ed25519 {
			p.Secret, err = acs.GeneratePrivateKey(algorithm)
		}
		if err == nil {
			p.Public, err = s.derive(algorithm, p.Secret)
		}
		if err != nil {
			return nil, err
		}
		s.Pairs[algorithm] = p
	}
	return s, writeJSON(s.file, s, linkAfter(func() error { return record(s.ID) }))
}

// Current returns the generation that signs at a time.
func (id Identity) Current(now time.Time) (*Signing, error) {
	var current *Signing
	for _, s := range id {
		if s.Revoked.IsZero() && (current == nil || !s.NotBefore.After(now)) {
			current = s
		}
	}
	if current == nil {
		return nil, errors.New("every signing key is revoked; run `guardian keys rotate --signing`")
	}
	return current, nil
}

// Find returns the generation that has a key of this id, or nil.
func (id Identity) Find(keyID string) *Signing {
	for _, s := range id {
		if keyID == s.ID || strings.HasPrefix(keyID, s.ID+"/") {
			return s
		}
	}
	return nil
}

// never stands for no end, which the key document cannot say.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// NotAfter returns when a successor takes over from s, or the zero Time.
func (id Identity) NotAfter(s *Signing) (end time.Time) {
	for _, next := range id[slices.Index(id, s)+1:] {
		cancelled := !next.Revoked.IsZero() && next.Revoked.Before(next.NotBefore)
		if !cancelled && (end.IsZero() || next.NotBefore.Before(end)) {
			end = next.NotBefore
		}
	}
	return end
}

// PublicKeys returns Guardian's public keys from a file that `guardian keys public`
// wrote or, if the path is empty, from d.
func (d Dir) PublicKeys(path string) (*acs.KeySet, error) {
	if path == "" {
		own, err := d.Identity()
		if err != nil {
			return nil, input.Invalid(err)
		}
		return own.KeySet(), nil
	}
	data, err := input.ReadText(path, 16<<20)
	if err != nil {
		return nil, err
	}
	keys, err := acs.ParseKeySet(data)
	if err != nil {
		return nil, input.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// KeySet returns the public keys of every generation.
func (id Identity) KeySet() *acs.KeySet {
	set := &acs.KeySet{Format: acs.KeySetFormat, GuardianID: id[0].GuardianID}
	for _, s := range id {
		for _, algorithm := range ownAlgorithms {
			public := s.Pairs[algorithm].Public
			k := acs.PublicKey{
				ID:          s.keyID(algorithm),
				Algorithm:   algorithm,
				Bytes:       public,
				Fingerprint: acs.Fingerprint(public),
				NotBefore:   s.NotBefore,
				NotAfter:    cmp.Or(id.NotAfter(s), never),
			}
			if algorithm == acs.MLDSA65 {
				set.Keys = append(set.Keys, k)
			} else {
				set.Others = append(set.Others, k)
			}
			if !s.Revoked.IsZero() {
				set.Revoked = append(set.Revoked, acs.Revoked{KeyID: k.ID, At: s.Revoked})
			}
		}
	}
	return set
}
