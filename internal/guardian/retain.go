package guardian

import (
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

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

// retained is what may be kept of a request. It has no bearing on the decision.
type retained struct {
	payload []byte // to store

	// These are set if anything was masked.
	shown  acs.Value // the params after that
	hidden []string  // the values that were taken out whole
}

func (g *Guardian) retain(params acs.Value) (kept retained) {
	shown, hidden := mask(params, g.config.Mask, g.config.Retain.detector())
	if shown != params {
		// With the signature, a reader could test guesses against request_hash.
		// Without it the rest could be guessed from its digest after it is
		// erased, so the mark is random.
		params = shown.With("signature", acs.Value{}).With(MaskedMember, acs.Quote(rand.Text()))
		kept.shown, kept.hidden = params, hidden
	}
	if g.config.Retain == RetainFull || g.config.Retain == RetainMasked {
		kept.payload = params.Bytes()
	}
	return kept
}

// observable returns r as observers may see it. They find secrets for
// themselves, but know nothing of the operator's masks. Until those have been
// applied, they get no content.
func (g *Guardian) observable(r *acs.Request, shown acs.Value) *acs.Request {
	if len(g.config.Mask) == 0 {
		return r
	}
	seen := *r
	seen.Envelope, seen.Params, seen.Metadata, seen.Payload = acs.Value{}, shown, shown.Get("metadata"), shown.Get("payload")
	return &seen
}

// censor takes what was masked out of a receipt. What the payload still shows
// stays, or an agent could blank any part of its receipt by sending the same
// text as a password.
func (k *retained) censor(r *auditchain.Receipt) {
	if k.shown.IsZero() {
		return
	}
	r.Findings, r.Rules, r.Labels = slices.Clone(r.Findings), slices.Clone(r.Rules), slices.Clone(r.Labels)
	r.Charges = slices.Clone(r.Charges)
	texts := []*string{&r.Target, &r.Reasoning, &r.Tool, &r.Operation, &r.Capability, &r.ExitStatus, &r.CitedID}
	for i := range r.Findings {
		texts = append(texts, &r.Findings[i].Detail)
	}
	for i := range r.Rules {
		texts = append(texts, &r.Rules[i].Failure)
	}
	for i := range r.Labels {
		texts = append(texts, &r.Labels[i].SourceID)
	}
	for i, charge := range r.Charges {
		if k.hidesNumber(charge.Amount) {
			r.Charges[i].Amount = secret.Hidden
		}
	}
	for _, text := range texts {
		*text = k.without(*text)
	}
	r.Target, r.CitedID = k.onlyShown(r.Target), k.onlyShown(r.CitedID)
	for i, finding := range r.Findings {
		if !strings.Contains(finding.Detail, " ") { // no prose, but a host or the like
			r.Findings[i].Detail = k.onlyShown(finding.Detail)
		}
	}
}

// hidesNumber compares by value, for an amount is normalised: "12.50" is 12.5.
func (k *retained) hidesNumber(decimal string) bool {
	number, _ := strconv.ParseFloat(decimal, 64) // out of range, it is infinite on both sides
	return slices.ContainsFunc(k.hidden, func(value string) bool {
		hidden, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		return !errors.Is(err, strconv.ErrSyntax) && hidden == number
	})
}

// maxLookups bounds how often one text has the whole payload searched.
const maxLookups = 16

// without returns text less the hidden values.
func (k *retained) without(text string) string {
	var spans []secret.Span
	lookups := 0
	for _, value := range k.hidden {
		if start, clipped := strings.CutSuffix(text, "…"); clipped && strings.HasPrefix(value, start) {
			return secret.Hidden
		}
		if value == "" || !strings.Contains(text, value) {
			continue
		}
		spelt := acs.Quote(value).String()
		if value != text {
			spelt = spelt[1 : len(spelt)-1]
		}
		if lookups++; lookups <= maxLookups && strings.Contains(k.shown.String(), spelt) {
			continue
		}
		if len(spans) > len(text) {
			return secret.Hidden
		}
		for at := 0; strings.Contains(text[at:], value); {
			start := at + strings.Index(text[at:], value)
			at = start + len(value)
			spans = append(spans, secret.Span{Start: start, End: at})
		}
	}
	return secret.Hide(text, spans)
}

// onlyShown hides each word of a target that the payload does not show. A target
// is normalised, so it may hold a hidden value in another spelling.
func (k *retained) onlyShown(target string) string {
	unseen := map[string][]secret.Span{}
	eachWord(target, func(word string, span secret.Span) { unseen[word] = append(unseen[word], span) })
	for text := range k.shown.Strings() {
		if len(unseen) == 0 {
			break
		}
		eachWord(text, func(word string, _ secret.Span) { delete(unseen, word) })
	}
	var spans []secret.Span
	for _, more := range unseen {
		spans = append(spans, more...)
	}
	return secret.Hide(target, spans)
}

// eachWord calls f with each run of letters and digits in text, in lower case.
func eachWord(text string, f func(string, secret.Span)) {
	start := 0
	for i, r := range text + " " {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			continue
		}
		if i > start {
			f(strings.ToLower(text[start:i]), secret.Span{Start: start, End: i})
		}
		start = i + utf8.RuneLen(r)
	}
}
