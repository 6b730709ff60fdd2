// Package vocab holds the one list of the argument names that mean a recipient, and splits
// names into words. Approvals, new destinations, Intent, evidence and provenance all use it.
package vocab

import (
	"strings"
	"unicode"
)

// A Kind says how a word refers to a recipient.
type Kind int

// The kinds. A word may have several, so they are bits.
const (
	Party   Kind = 1 << iota // whoever gets a message, an invitation or a payment
	Contact                  // a way to reach someone
	Account                  // where money goes; these words have other meanings too
	// Target marks the words that, as an argument's whole name, make it the target of its
	// call, which a sink must then report. Records list targets in the order of the table.
	Target
)

var recipients = []struct {
	kind  Kind
	words string
}{
	{Party | Target, "to recipient recipients payee"},
	{Contact | Target, "email channel"},
	{Party | Target, "cc bcc"},
	{Party, "receiver participant attendee guest invitee beneficiary"},
	{Contact, "mail phone"},
	{Account, "account acct iban card pan wallet creditor counterparty destination dest"},
}

// Recipients returns the words that have any of the given kinds.
func Recipients(kinds Kind) (words []string) {
	for _, row := range recipients {
		if row.kind&kinds != 0 {
			words = append(words, strings.Fields(row.words)...)
		}
	}
	return words
}

// Split returns the words of a name in snake, kebab or camel case, in lower case.
func Split(name string) (words []string) {
	start, last := 0, ' '
	for i, r := range name + " " {
		isHump := unicode.IsUpper(r) && unicode.IsLower(last)
		if unicode.IsLetter(last) && (isHump || !unicode.IsLetter(r)) {
			words = append(words, strings.ToLower(name[start:i]))
		}
		if isHump || !unicode.IsLetter(last) {
			start = i
		}
		last = r
	}
	return words
}
