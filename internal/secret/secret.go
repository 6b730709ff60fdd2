// Package secret finds keys, tokens and passwords in text, in one pass.
//
// It knows the formats that issuers use, and values that stand beside a telling
// name. It cannot see a secret that has neither, or one that was re-encoded.
package secret

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Hidden is what stands in the place of a secret.
const Hidden = "[REDACTED]"

// A Span is the bytes from Start up to End of a text.
type Span struct{ Start, End int }

// Find returns where text holds what is almost surely a secret. It is for
// decisions, where a false alarm stops someone's work.
func Find(text string) []Span { return find(text, looksRandom) }

// Mask hides whatever in text may be a credential, and all but the last four
// characters of each card number and IBAN. It is for what gets stored, where a
// miss costs more than a false alarm.
func Mask(text string) string { return maskAccounts(MaskCredentials(text)) }

// MaskCredentials is like Mask, but leaves card numbers and IBANs whole. It is
// for a person who must check where a payment goes.
func MaskCredentials(text string) string { return Hide(text, find(text, isLiteral)) }

// Hide replaces the spans of text, which may overlap and come in any order.
func Hide(text string, spans []Span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var out strings.Builder
	copied := 0
	for i, span := range spans {
		if i == 0 || span.Start >= copied {
			out.WriteString(text[copied:span.Start])
			out.WriteString(Hidden)
		}
		copied = max(copied, span.End)
	}
	out.WriteString(text[copied:])
	return out.String()
}

// find takes a value beside a telling name for a secret if accept does.
func find(text string, accept func(value string) bool) []Span {
	var spans []Span
	covered, examined := 0, 0
	for word := range words(text) {
		if word.End <= covered {
			continue
		}
		before := len(spans)
		spans = appendIssued(spans, text, word)
		// Looking for names inside a value would read it again for each.
		if word.Start >= examined {
			value := valueAfter(text, word)
			if examined = value.End; value.End > value.Start && accept(text[value.Start:value.End]) {
				spans = append(spans, value)
			}
		}
		for _, span := range spans[before:] {
			covered = max(covered, span.End)
		}
	}
	return spans
}

// words yields each run of the characters that tokens and names are made of.
func words(text string) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := 0; i < len(text); i++ {
			end := i
			for end < len(text) && inWord[text[end]] {
				end++
			}
			if end > i {
				if !yield(Span{i, end}) {
					return
				}
				i = end
			}
		}
	}
}

// skip returns the first index from i whose byte is not in the class.
func skip(text string, i int, class func(byte) bool) int {
	for i < len(text) && class(text[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

var inWord = func() (is [256]bool) {
	for c := range byte(0x80) {
		is[c] = isLetter(c) || isDigit(c) || isJoint(c)
	}
	return is
}()
