package auditchain

import "time"

// A Permit is what the effects of a call are held to. It is settled with the
// decision, so a checker needs neither the policy nor a secret. Its digests are keyed.
type Permit struct {
	// Targets has a list for each thing that the call acts on, after any
	// modification: the digest of its name, then those of its aliases.
	Targets [][]Hash `json:"targets,omitempty"`
	// ArgumentsDigest is set if the call was modified, and is of the result.
	ArgumentsDigest Hash   `json:"arguments_digest,omitzero"`
	Keys            []Hash `json:"keys,omitempty"` // its idempotency keys
	// Principals has the [Receipt.UserDigest] that an effect gets if it ran as the
	// call's key or agent. It is set only beside Keys, by which an effect may be
	// tied to its call after it was recorded.
	Principals []Hash `json:"principals,omitempty"`

	Required   bool `json:"required,omitzero"`   // Required is true if the call must have an effect.
	Repeatable bool `json:"repeatable,omitzero"` // Repeatable allows several effects on one target.
	Local      bool `json:"local,omitzero"`      // Local marks an ask that the client puts to its own user.
}

// An Effect is what a target system saw. Its operation, target and arguments'
// digest are in the [Receipt] around it. Its digests are keyed.
type Effect struct {
	Sink   string `json:"sink"` // the name of the token that reported it
	ID     string `json:"effect_id"`
	Digest Hash   `json:"digest"` // of the whole report

	// These are what the sink says. A principal that may be a person is the receipt's
	// user instead.
	SessionID  string    `json:"session_id,omitempty"`
	RequestID  string    `json:"request_id,omitempty"`
	Principal  string    `json:"principal,omitempty"`
	Targets    []Hash    `json:"targets,omitempty"`
	Key        Hash      `json:"key,omitzero"`
	ObservedAt time.Time `json:"observed_at,omitzero"`

	// CallSessionID goes with the receipt's CallID. They name the call that was
	// found when the effect arrived, and else repeat what the sink says.
	CallSessionID string `json:"call_session_id,omitempty"`
}
