// Package keyring keeps the keys of agents, and Guardian's own, as files in the
// data folder. Secrets are nowhere else; the store knows only of revocations.
package keyring

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// A Key is an agent's key with its settings, as its file holds it.
type Key struct {
	ID        string    `json:"id"`
	Algorithm string    `json:"algorithm"`
	Secret    []byte    `json:"secret,omitempty"` // for HMAC, or a private key that was made here
	Public    []byte    `json:"public_key,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
	NotAfter  time.Time `json:"not_after,omitzero"`
	Created   time.Time `json:"created_at,omitzero"`
	Revoked   time.Time `json:"revoked_at,omitzero"`

	// Agents, if any, are the only agent ids that may use the key, as globs.
	Agents []string `json:"agents,omitempty"`
	// Succeeds lists the keys whose sessions this one may continue, and to whose
	// ids it answers in rules. The newest comes first.
	Succeeds []string `json:"succeeds,omitempty"`
	// CountsAs is the earlier key whose limits and idempotency keys this one shares.
	CountsAs string `json:"counts_as,omitempty"`
	// Answer is the algorithm of the answers. Empty means HMAC for an HMAC key
	// and ML-DSA-65 for the others.
	Answer string `json:"answer,omitempty"`
	// Ask and Modify say what the key's clients can do. Empty leaves it to their platform.
	Ask    AskAbility    `json:"ask,omitempty"`
	Modify ModifyAbility `json:"modify,omitempty"`
	// Vouch is true if Guardian believes this key when it says that a person approved a call.
	Vouch bool `json:"vouch,omitzero"`

	wire *acs.Key
	file string // "" for the key in the environment
}

// An AskAbility is what a client does with an ask (section 9.2).
type AskAbility string

// The ask abilities.
const (
	AskCentral AskAbility = "central" // it sends the call again once that is approved
	AskLocal   AskAbility = "local"   // it prompts its user and does not report back
	AskNone    AskAbility = "none"
)

// A ModifyAbility is how a client can change content (section 6.5). With any
// but ModifyNone it can also override a call's arguments.
type ModifyAbility string

// The modify abilities.
const (
	ModifyRedactions ModifyAbility = "redactions"
	ModifyContent    ModifyAbility = "content"
	ModifyCalls      ModifyAbility = "calls" // it changes nothing else
	ModifyNone       ModifyAbility = "none"
)

// NewSecret returns 32 random bytes in hexadecimal. The text itself is the
// secret, so that it fits an environment variable and every ACS client.
func NewSecret() []byte { return hex.AppendEncode(nil, random(32)) }

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

// Wire returns the key that signs and verifies. It is nil once k is revoked.
func (k *Key) Wire() *acs.Key { return k.wire }

// File returns where k is kept, or "" if it came from the environment.
func (k *Key) File() string { return k.file }

// Active is the status of a key that can be used.
const Active = "active"

// Status says in a word whether k can be used at a time.
func (k *Key) Status(now time.Time) string {
	switch {
	case !k.Revoked.IsZero():
		return "revoked"
	case now.Before(k.NotBefore):
		return "pending"
	case !k.NotAfter.IsZero() && !now.Before(k.NotAfter):
		return "expired"
	}
	return Active
}

// AnswerAlgorithm returns the algorithm that signs the answers to k, unless a session
// asks for a stronger one.
func (k *Key) AnswerAlgorithm() string {
	if k.Algorithm == acs.HMACSHA256 {
		return cmp.Or(k.Answer, acs.HMACSHA256)
	}
	return cmp.Or(k.Answer, acs.MLDSA65)
}

// Generate gives k a new secret for its algorithm.
func (k *Key) Generate() (err error) {
	if k.Algorithm == acs.HMACSHA256 {
		k.Secret = NewSecret()
		return nil
	}
	k.Secret, err = acs.GeneratePrivateKey(k.Algorithm)
	if err != nil {
		return errAlgorithm
	}
	return nil
}

var errAlgorithm = errors.New("the algorithm must be one of " + strings.Join(acs.Algorithms(), ", "))

// Admits reports whether an agent of this id may use k.
func (k *Key) Admits(agentID string) bool {
	return len(k.Agents) == 0 || slices.ContainsFunc(k.Agents, func(glob string) bool {
		matched, _ := path.Match(glob, agentID) // a bad glob matches nothing but itself
		return matched || glob == agentID
	})
}

// Continues reports whether k may act in a session that the key owner opened.
func (k *Key) Continues(owner string) bool {
	return k.ID == owner || slices.Contains(k.Succeeds, owner)
}

// CountedID returns the key id under which limits and idempotency rules count the calls of k.
func (k *Key) CountedID() string { return cmp.Or(k.CountsAs, k.ID) }

// succeed gives k what it inherits from the keys that it names as its predecessors.
// Those need not be among keys: one may be in a server's environment.
func (k *Key) succeed(keys []*Key) {
	for _, id := range slices.Clone(k.Succeeds) {
		previous := cmp.Or(withID(keys, id), &Key{ID: id})
		k.CountsAs = cmp.Or(k.CountsAs, previous.CountedID())
		for _, earlier := range previous.Succeeds {
			if !slices.Contains(k.Succeeds, earlier) {
				k.Succeeds = append(k.Succeeds, earlier)
			}
		}
	}
}

// withID returns the key that has this id, or nil.
func withID(keys []*Key, id string) *Key {
	if i := slices.IndexFunc(keys, func(k *Key) bool { return k.ID == id }); i >= 0 {
		return keys[i]
	}
	return nil
}

// sameAs reports whether two keys are one, though either may lack its private half.
func (k *Key) sameAs(other *Key) bool {
	if k.Algorithm == acs.HMACSHA256 {
		return bytes.Equal(k.Secret, other.Secret)
	}
	return bytes.Equal(k.Public, other.Public)
}

// prepare checks k and makes it ready for use.
func (k *Key) prepare() (err error) {
	switch {
	case !slices.Contains(acs.Algorithms(), k.Algorithm):
		return errAlgorithm
	case k.Answer != "" && !slices.Contains(acs.Algorithms()[1:], k.Answer):
		return errors.New("answer must be one of " + strings.Join(acs.Algorithms()[1:], ", "))
	case !slices.Contains([]AskAbility{"", AskCentral, AskLocal, AskNone}, k.Ask):
		return fmt.Errorf("ask must be %s, %s or %s", AskCentral, AskLocal, AskNone)
	case !slices.Contains([]ModifyAbility{"", ModifyRedactions, ModifyContent, ModifyCalls, ModifyNone}, k.Modify):
		return fmt.Errorf("modify must be %s, %s, %s or %s", ModifyRedactions, ModifyContent, ModifyCalls, ModifyNone)
	case !k.Revoked.IsZero():
	case k.Algorithm == acs.HMACSHA256:
		k.wire, err = acs.NewHMACKey(k.ID, k.Secret)
	case k.Secret == nil:
		k.wire, err = acs.NewPublicKey(k.ID, k.Algorithm, k.Public)
	default:
		k.wire, err = acs.NewPrivateKey(k.ID, k.Algorithm, k.Secret)
		if err == nil {
			k.Public = k.wire.Public()
		}
	}
	return err
}
