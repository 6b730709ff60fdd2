// Package keyring keeps the keys of agents, and Guardian's own, as files in the
// data folder. Secrets are nowhere else; the store knows only of revocations.
package keyring

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// A Key is an agent's key with its settings, as its file holds it.
type Key struct {
	ID        string    `json:"id"`
	Algorithm string    `json:"algorithm"`
	Secret    []byte    `json:"secret,omitempty"`
	Created   time.Time `json:"created,omitzero"`
	Revoked   time.Time `json:"revoked,omitzero"`

	// Agents, if any, are the only agent ids that may use the key, as globs.
	Agents []string `json:"agents,omitempty"`
	// Succeeds lists the keys whose sessions this one may continue.
	Succeeds []string `json:"succeeds,omitempty"`
	// These say what the key's clients can do. Empty leaves it to their platform.
	Ask    AskAbility    `json:"ask,omitempty"`
	Modify ModifyAbility `json:"modify,omitempty"`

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

// Status says in a word whether k can be used.
func (k *Key) Status() string {
	if !k.Revoked.IsZero() {
		return "revoked"
	}
	return "active"
}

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

// prepare checks k and makes it ready for use.
func (k *Key) prepare() (err error) {
	switch {
	case k.Algorithm != acs.HMACSHA256:
		return fmt.Errorf("the algorithm must be %s", acs.HMACSHA256)
	case !slices.Contains([]AskAbility{"", AskCentral, AskLocal, AskNone}, k.Ask):
		return fmt.Errorf("ask must be %s, %s or %s", AskCentral, AskLocal, AskNone)
	case !slices.Contains([]ModifyAbility{"", ModifyRedactions, ModifyContent, ModifyCalls, ModifyNone}, k.Modify):
		return fmt.Errorf("modify must be %s, %s, %s or %s", ModifyRedactions, ModifyContent, ModifyCalls, ModifyNone)
	case k.Revoked.IsZero():
		k.wire, err = acs.NewHMACKey(k.ID, k.Secret)
	}
	return err
}
