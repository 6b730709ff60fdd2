package provenance

import (
	"strings"
	"sync"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/internal/vocab"
)

// These are the words by which the name of an argument says that it holds a recipient.
var (
	partyWords   = vocab.Recipients(vocab.Party)
	contactWords = vocab.Recipients(vocab.Contact)
	accountWords = vocab.Recipients(vocab.Account)

	// formWords only say in what form a value is given, as in to_address.
	formWords = set("address addresses addr number num no id list")
	// sourceWords show that a party is not the one who receives, as in from_account.
	sourceWords = set("from sender source payer debtor")
)

// maxRecipientDepth is how many objects and arrays deep a recipient can lie.
const maxRecipientDepth = 8

// Recipients returns whom c addresses or pays, as its arguments spell them. One
// element may be a list with commas.
func (c *Call) Recipients() []string {
	f := recipientFinder{effect: sync.OnceValue(c.Effect), hasAmount: !c.Arguments.Get("amount").IsZero()}
	for name, value := range c.Arguments.Members() {
		f.visit(value, place{words: wordsOf(name)})
	}
	return f.found
}

type recipientFinder struct {
	hasAmount bool
	effect    func() string // it is computed on demand, since most calls have no recipient
	found     []string
}

// A place is where a value lies in the arguments.
type place struct {
	words   []string // of the nearest name above it
	depth   int
	nested  bool // the name is not that of an argument, but of a member within one
	inParty bool // it lies within an object that describes a recipient
}

func (f *recipientFinder) visit(value acs.Value, at place) {
	if at.depth > maxRecipientDepth || hasAny(at.words, sourceWords) {
		return
	}
	at.depth++
	switch value.Kind() {
	case acs.Array:
		for _, element := range value.Elements() {
			f.visit(element, at)
		}
	case acs.Object:
		noun := nounOf(at.words)
		inParty := at.inParty || hasAny(noun, partyWords) || hasAny(noun, accountWords) && f.pays()
		for name, member := range value.Members() {
			if strings.Contains(name, "@") && (inParty || hasAny(noun, contactWords)) {
				f.found = append(f.found, name)
			}
			f.visit(member, place{words: wordsOf(name), depth: at.depth, nested: true, inParty: inParty})
		}
	case acs.String, acs.Number:
		if f.isRecipient(value, at) {
			f.found = append(f.found, scalarText(value))
		}
	}
}

// nounOf returns the last of a name's words that is not about its form, if there is one.
func nounOf(words []string) []string {
	for i := len(words); i > 0; i-- {
		if !hasAny(words[i-1:i], formWords) {
			return words[i-1 : i]
		}
	}
	return nil
}

func scalarText(value acs.Value) string {
	if value.Kind() == acs.Number {
		return value.String()
	}
	return value.Text()
}

// isRecipient accepts any value under a clear name, such as bcc. Under an ambiguous one, such as
// date_to or email_id, the value must look like an address or an account.
func (f *recipientFinder) isRecipient(value acs.Value, at place) bool {
	noun := nounOf(at.words)
	party, contact := hasAny(noun, partyWords), hasAny(noun, contactWords)
	switch {
	case hasAny(noun, accountWords):
		return f.pays() || !at.nested && isAccountNumber(scalarText(value))
	case !party && !contact && !at.inParty:
		// The coins of a transfer go to a bare "address".
		return noun == nil && hasAny(at.words, set("address")) && f.pays()
	case strings.Contains(value.Text(), "@"):
		// A row of data may have an e-mail address that nothing is sent to.
		return party || at.inParty || !at.nested || f.reachesSomeone()
	case at.inParty:
		return noun == nil && !hasAny(at.words, set("id")) || party || contact
	case at.nested && !f.reachesSomeone(), hasAny(noun, set("email mail")) && len(at.words) > 1:
		return false
	case noun[0] == "to" && at.words[0] != "to":
		return f.reachesSomeone() && !isDate(value.Text())
	}
	// A small number is a count, as in "guests": 2.
	return value.Kind() == acs.String || f.pays() || isAccountNumber(value.String()) && f.reachesSomeone()
}

func isAccountNumber(text string) bool {
	return isBrief(text) && isOneValue(text) && hasToken(text, func(t token) bool { return t.kind == account })
}

// pays reports whether the call is a payment by its name, or changes something by an amount.
func (f *recipientFinder) pays() bool {
	return f.effect() == effectPay || f.effect() != "" && f.hasAmount
}

func (f *recipientFinder) reachesSomeone() bool {
	return f.pays() || f.effect() == effectSend || f.effect() == effectInvite
}
