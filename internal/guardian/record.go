package guardian

import (
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/auditchain"
)

// record returns the record of an outcome, to follow the last one of s.
func (g *Guardian) record(s *state, r *request, o *outcome) (auditchain.Record, error) {
	r.kept.censor(&o.receipt) // observers are shown it too
	receipt := o.receipt
	receipt.Time = g.config.Now()
	receipt.RequestID, receipt.NonceDigest, receipt.Method = r.RequestID, auditchain.Sum([]byte(r.Nonce)), r.Method
	receipt.KeyID, receipt.AgentID = r.key.ID, clean(r.AgentID, longText)
	receipt.UserID = r.kept.without(clean(r.Metadata.Get("user_context", "user_id").Text(), shortText))
	receipt.TurnID = r.kept.without(clean(r.Metadata.Get("turn_id").Text(), shortText))

	parts := auditchain.Parts{Payload: r.kept.payload}
	switch {
	case o.refusal != nil:
		receipt.Kind, receipt.ErrorCode = auditchain.KindRefusal, o.refusal.Code
		receipt.Reasoning, receipt.ReasonCodes = clean(o.refusal.Data.Message, longText), []string{o.refusal.Data.Reason}
	case o.hello != nil:
		receipt.Kind = auditchain.KindHello
	default:
		receipt.Kind, parts.Entry = auditchain.KindStep, auditchain.Entry(r.Request)
	}
	var err error
	if parts.Change, err = g.vault.marshalChange(s, o.change); err != nil {
		return auditchain.Record{}, err
	}
	return g.newRecord(s.Head, receipt, parts)
}

// How much of an agent's text is kept outside the payload, in bytes.
const (
	shortText = 256
	longText  = 1024
)

// clean makes an agent's text fit for a receipt.
func clean(text string, limit int) string {
	// The margin lets a secret that straddles the limit be seen whole.
	return clip(secret.Mask(clip(text, limit+longText)), limit)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
