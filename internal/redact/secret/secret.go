// Package secret finds keys, tokens and passwords in text, in one pass.
//
// It knows the formats that issuers use, values that stand beside the name of a secret, and
// the places of passwords in connection strings and command lines. It cannot see a
// secret that has none of these marks, or one that was re-encoded.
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

// A Certainty says how sure the scanner is that something is a secret worth guarding.
type Certainty int

const (
	notSecret Certainty = iota
	// Possible is enough for what gets stored, where a miss costs more than a false alarm.
	Possible
	// Likely is enough to hide it from a model.
	Likely
	// Certain is needed to stop a call, where a false alarm stops someone's work.
	Certain
)

// Find returns where text holds a [Certain] secret.
func Find(text string) []Span { return Scan("", text, Certain) }

// Mask hides whatever in text may be a credential, and all but the last four
// characters of each card number and IBAN. It is for what gets stored.
func Mask(text string) string { return maskAccounts(MaskCredentials(text)) }

// MaskCredentials is like Mask, but leaves card numbers and IBANs whole. It is
// for a person who must check where a payment goes.
func MaskCredentials(text string) string { return Hide(text, Scan("", text, Possible)) }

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

// Scan returns the secrets in text that have at least the given certainty. If text is
// the value of a member or an argument, name is its name; otherwise it is "".
func Scan(name, text string, least Certainty) []Span {
	s := scanner{text: text, least: least}
	s.member(name)
	for word := range words(text) {
		if word.End <= s.covered {
			continue
		}
		s.knownFormats(word)
		if word.End == len(text) {
			break
		}
		s.connection(word)
		s.namedValue(word)
		if least == Possible {
			s.command(word)
			s.placedPassword(word)
		}
	}
	return s.spans
}

// A scanner gathers the secrets of one text. Each of its methods looks for one kind.
type scanner struct {
	text  string
	least Certainty
	spans []Span
	depth int // how many quotations the text lies in

	// These offsets keep the work linear, for what lies before them is not read again.
	covered    int // the end of the secret that holds the current word
	valueEnd   int // the end of the last value that stood beside the name of a secret
	commandEnd int // the end of the last command that was searched for passwords
}

// add notes a secret, and reports whether it is certain enough to count.
func (s *scanner) add(secret Span, certainty Certainty) bool {
	if certainty < s.least || secret.End <= secret.Start {
		return false
	}
	s.spans = append(s.spans, secret)
	return true
}

// at returns the byte at offset i of the text, or 0 if that lies outside it.
func (s *scanner) at(i int) byte {
	if i < 0 || i >= len(s.text) {
		return 0
	}
	return s.text[i]
}

func (s *scanner) of(span Span) string { return s.text[span.Start:span.End] }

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

// skipBack returns the first index of the run of the class that ends before i.
func skipBack(text string, i int, class func(byte) bool) int {
	for i > 0 && class(text[i-1]) {
		i--
	}
	return i
}

// setOf returns the words of text as a set.
func setOf(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

func isBlank(c byte) bool   { return c == ' ' || c == '\t' }
func isQuoting(c byte) bool { return c == '"' || c == '\'' || c == '`' || c == '\\' }
func isUpper(c byte) bool   { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }
func isLetter(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

var inWord = func() (is [256]bool) {
	for c := range byte(0x80) {
		is[c] = isAlphanumeric(c) || c == '_' || c == '-'
	}
	return is
}()
