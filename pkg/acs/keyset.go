package acs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// KeySetFormat names the document in which ACS tools exchange public keys.
const KeySetFormat = "acs-lab-keys/1"

// A KeySet is the public keys of a Guardian, as GET /keys returns them. It is
// only as trustworthy as the way by which it came.
type KeySet struct {
	Format     string      `json:"format"`
	GuardianID string      `json:"guardian_id"`
	Keys       []PublicKey `json:"keys"` // the format admits ML-DSA-65 alone here
	Revoked    []Revoked   `json:"revoked"`
	Others     []PublicKey `json:"x_guardian_other_keys,omitempty"`
}

// A PublicKey is a member of a [KeySet]. It signs from NotBefore up to NotAfter.
type PublicKey struct {
	ID          string    `json:"key_id"`
	Algorithm   string    `json:"algorithm"`
	Bytes       []byte    `json:"public_key"`
	Fingerprint string    `json:"fingerprint"`
	NotBefore   time.Time `json:"not_before"`
	NotAfter    time.Time `json:"not_after"`
}

// Revoked marks a key whose signatures are no longer to be believed.
type Revoked struct {
	KeyID string    `json:"key_id"`
	At    time.Time `json:"revoked_at"`
}

// Fingerprint returns the short name of a public key, for people to compare.
func Fingerprint(public []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(public)) }

// ParseKeySet reads and checks a key document.
func ParseKeySet(data []byte) (*KeySet, error) {
	s := new(KeySet)
	if json.Unmarshal(data, s) != nil || s.Format != KeySetFormat {
		return nil, errors.New("it is not an " + KeySetFormat + " document, such as GET /keys returns")
	}
	seen := map[string]bool{}
	for _, k := range s.All() {
		if seen[k.ID] {
			return nil, fmt.Errorf("it has two keys of the id %q", k.ID)
		}
		seen[k.ID] = true
		if k.Fingerprint != Fingerprint(k.Bytes) {
			return nil, fmt.Errorf("the key %q does not match its fingerprint", k.ID)
		}
	}
	return s, nil
}

// All returns the keys of every algorithm, retired and revoked ones included.
func (s *KeySet) All() []PublicKey { return slices.Concat(s.Keys, s.Others) }

// IsRevoked reports whether the key of this id is revoked.
func (s *KeySet) IsRevoked(id string) bool {
	return slices.ContainsFunc(s.Revoked, func(r Revoked) bool { return r.KeyID == id })
}

// keyLeeway is how far clocks may differ on when a key signs.
const keyLeeway = 5 * time.Minute

// Key returns the key of this id, for verifying what was signed at a given time.
func (s *KeySet) Key(id string, at time.Time) (*Key, error) {
	all := s.All()
	i := slices.IndexFunc(all, func(k PublicKey) bool { return k.ID == id })
	switch {
	case i < 0:
		return nil, errors.New("it names no public key of the Guardian; " +
			"if the Guardian has a new one, get its keys again")
	case s.IsRevoked(id):
		return nil, fmt.Errorf("the key %q is revoked", id)
	case at.Add(keyLeeway).Before(all[i].NotBefore) || at.Add(-keyLeeway).After(all[i].NotAfter):
		return nil, fmt.Errorf("the key %q is not valid at %s", id, formatTime(at))
	}
	return NewPublicKey(id, all[i].Algorithm, all[i].Bytes)
}

// Other ACS tools use these members for answers under a public key.
const (
	// AnswerAlgorithmsMember is the name of [ClientHello.AnswerAlgorithms]. A
	// client repeats it in the metadata of each request, for a Guardian that
	// must deny a step while it cannot read the session.
	AnswerAlgorithmsMember = "x_acs_lab_response_algorithms"

	requestDigestMember = "x_acs_lab_request_sha256"
)

// Bind returns a response that names r and its session. A public key signs for
// every session alike, so only this ties its answer to the request.
func (r *Request) Bind(response Value) Value {
	name, body := signedBody(response)
	digest, session := Quote(r.digest()), Quote(r.SessionID)
	if name == "error" {
		data := body.Get("data").With(requestDigestMember, digest).With("session_id", session)
		return response.With(name, body.With("data", data))
	}
	metadata := body.Get("metadata").With("session_id", session)
	return response.With(name, body.With(requestDigestMember, digest).With("metadata", metadata))
}

func (r *Request) isBoundBy(response Value) bool {
	name, body := signedBody(response)
	if name == "error" {
		body = body.Get("data")
	}
	return body.Get(requestDigestMember).Text() == r.digest()
}

func (r *Request) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(signingInput(signatureIn(r.Envelope))))
}
