// Package redact decides what Guardian may keep or show of an agent's text. It masks
// secrets and personal data, and moves what must be erasable out of the hashed receipt.
// Nothing here has a bearing on a decision.
package redact

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/redact/digest"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Retention says what is kept of a request's params.
type Retention string

// The retentions.
const (
	RetainFull   Retention = "full"
	RetainMasked Retention = "masked"
	RetainNone   Retention = "none"
	// RetainReceipts keeps no payload but whole receipts. It is for a store that is thrown away.
	RetainReceipts Retention = "receipts"
)

// MaskedMember marks stored params in which something was masked.
const MaskedMember = "x_guardian_masked"

// A Redactor applies the operator's settings for retention and masks.
type Redactor struct {
	Retain Retention
	Masks  []Mask // Masks says what to hide besides detected secrets.
	Digest *digest.Key
	// PolicyText returns the policy in force. What its author wrote needs no erasing.
	PolicyText func() string
}

// Keep returns what may be kept of a request's params.
func (x *Redactor) Keep(params acs.Value) (kept Kept) {
	detect := secret.Mask
	if x.Retain == RetainFull {
		detect = nil
	}
	masked, hidden := maskParams(params, x.Masks, detect)
	if masked != params {
		// With the signature, a reader could test guesses against request_hash.
		// Without it the rest could be guessed from its digest after it is
		// erased, so the mark is random.
		params = masked.With("signature", acs.Value{}).With(MaskedMember, acs.Quote(rand.Text()))
		kept.Masked, kept.hidden = params, hidden
	}
	if x.Retain == RetainFull || x.Retain == RetainMasked {
		kept.Payload = params.Bytes()
	}
	return kept
}

// ForObservers returns r with the given params in place of its own, if the operator
// has set masks. Observers find secrets for themselves, but know nothing of masks.
func (x *Redactor) ForObservers(r *acs.Request, params acs.Value) *acs.Request {
	if len(x.Masks) == 0 {
		return r
	}
	shown := *r
	shown.Envelope, shown.Params = acs.Value{}, params
	shown.Metadata, shown.Payload = params.Get("metadata"), params.Get("payload")
	return &shown
}

// ForApprover returns the target and the reasoning of an ask as an approver sees them.
// Unlike a record, they keep account numbers, which are what must be checked.
func (x *Redactor) ForApprover(params acs.Value, target, reasoning string) (string, string) {
	const maxTarget = 64 << 10
	shown := auditchain.Receipt{Target: secret.MaskCredentials(Clip(target, maxTarget)), Reasoning: reasoning}
	masked, hidden := maskParams(params, x.Masks, secret.MaskCredentials)
	if masked != params {
		kept := Kept{Masked: masked, hidden: hidden}
		kept.Censor(&shown)
	}
	return shown.Target, shown.Reasoning
}

// MaskAt applies the operator's masks to v, which stands at a JSON pointer in a payload.
func (x *Redactor) MaskAt(pointer string, v acs.Value) acs.Value {
	m := masker{masks: x.Masks, path: strings.Split("payload"+pointer, "/")}
	for i := range m.path {
		if slices.ContainsFunc(m.masks, func(mask Mask) bool { return mask.covers(m.path[:i]) }) {
			m.masks = []Mask{{path: m.path}}
		}
	}
	return m.mustRewrite(v)
}

// MaskSecrets returns v with its secrets hidden.
func MaskSecrets(v acs.Value) acs.Value {
	if !mayHoldSecret(v, secret.Mask) {
		return v
	}
	m := masker{detect: secret.Mask}
	return m.mustRewrite(v)
}

// How much of an agent's text is kept outside the payload, in bytes.
const (
	ShortText = 256
	LongText  = 1024
)

// Short makes a name from an agent fit for a receipt: masked, and within [ShortText].
func Short(text string) string { return Clean(text, ShortText) }

// Long makes an agent's text fit to leave Guardian: masked, and within [LongText].
func Long(text string) string { return Clean(text, LongText) }

// Clean masks the secrets in text, and cuts it to limit bytes.
func Clean(text string, limit int) string {
	// The margin lets a secret that straddles the limit be seen whole.
	return Clip(secret.Mask(Clip(text, limit+LongText)), limit)
}

// Clip cuts text to limit bytes, and ends it with an ellipsis if it was longer.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
