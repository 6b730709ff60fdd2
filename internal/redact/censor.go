package redact

import (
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

// Kept is what may be kept of a request. It has no bearing on the decision.
type Kept struct {
	Payload []byte    // Payload is what to store, or nil.
	Masked  acs.Value // Masked is the params after masking, or absent if nothing was masked.

	hidden []string // the values that were taken out whole
}

// Censor takes what was masked out of a receipt. What the payload still shows
// stays, or an agent could blank any part of its receipt by sending the same
// text as a password.
func (k *Kept) Censor(r *auditchain.Receipt) {
	if k.Masked.IsZero() {
		return
	}
	r.Findings, r.Rules = slices.Clone(r.Findings), slices.Clone(r.Rules)
	r.Labels, r.Charges = slices.Clone(r.Labels), slices.Clone(r.Charges)
	texts := []*string{
		&r.Target, &r.Reasoning, &r.Tool, &r.Operation, &r.Capability, &r.ExitStatus, &r.CitedID,
	}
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
		*text = k.Without(*text)
	}
	r.Target, r.CitedID = k.onlyShown(r.Target), k.onlyShown(r.CitedID)
	for i, finding := range r.Findings {
		if !strings.Contains(finding.Detail, " ") { // It is a host or the like, not prose.
			r.Findings[i].Detail = k.onlyShown(finding.Detail)
		}
	}
}

// hidesNumber compares by value, for an amount is normalised: "12.50" is 12.5.
func (k *Kept) hidesNumber(decimal string) bool {
	number, _ := strconv.ParseFloat(decimal, 64) // out of range, it is infinite on both sides
	return slices.ContainsFunc(k.hidden, func(value string) bool {
		hidden, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		return !errors.Is(err, strconv.ErrSyntax) && hidden == number
	})
}

// maxLookups bounds how often one text has the whole payload searched.
const maxLookups = 16

// Without returns text less the hidden values.
func (k *Kept) Without(text string) string {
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
		lookups++
		if lookups <= maxLookups && strings.Contains(k.Masked.String(), spelt) {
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
func (k *Kept) onlyShown(target string) string {
	unseen := map[string][]secret.Span{}
	eachWord(target, func(word string, span secret.Span) { unseen[word] = append(unseen[word], span) })
	for text := range k.Masked.Strings() {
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
