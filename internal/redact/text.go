package redact

import (
	"strings"

	"github.com/guardian/guardian/internal/redact/secret"
)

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
