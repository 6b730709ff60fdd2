package guardian

import (
	"crypto/rand"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

// newRecord returns the record that follows head. What the receipt says of
// targets and of its user goes into parts that can be erased.
func (g *Guardian) newRecord(head auditchain.Head, receipt auditchain.Receipt, parts auditchain.Parts) (auditchain.Record, error) {
	details, found := g.takeDetails(&receipt)
	if g.config.Retain == RetainNone {
		// Of all details, only what an operator has written is kept.
		details.Target, details.Extension = "", nil
		found = found && (receipt.Kind == auditchain.KindApproval || receipt.Kind == auditchain.KindReconciliation)
	}
	var err error
	if found {
		details.Salt = rand.Text()
		if parts.Details, err = details.Bytes(); err != nil {
			return auditchain.Record{}, err
		}
	}
	if receipt.UserID != "" {
		if parts.User, err = g.user(receipt.UserID).Bytes(); err != nil {
			return auditchain.Record{}, err
		}
		receipt.UserID = ""
	}
	return head.Append(receipt, parts)
}

func (g *Guardian) user(id string) auditchain.User {
	return auditchain.User{Salt: g.keyed([]byte("user " + id)), ID: id}
}

// userDigest returns the digest that a receipt has of a user, or none for "".
func (g *Guardian) userDigest(id string) auditchain.Hash {
	if id == "" {
		return auditchain.Hash{}
	}
	part, _ := g.user(id).Bytes() // the id came from valid JSON
	return auditchain.Sum(part)
}

// takeDetails moves out of r each text that names a target or may quote one, and
// reports whether there was any.
func (g *Guardian) takeDetails(r *auditchain.Receipt) (d auditchain.Details, found bool) {
	named := append(strings.Split(r.Target, ","), r.UserID)
	policyText := sync.OnceValue(g.Policy().Text)
	quotes := func(text string) bool { return mayQuote(text, named, policyText) }

	d.Target, r.Target = r.Target, ""
	d.Extension, r.Extension = r.Extension, nil
	// A person may write anything, and so may the source of an untrusted argument.
	if r.Approver != "" || r.Untrusted != nil || quotes(r.Reasoning) {
		d.Reasoning, r.Reasoning = r.Reasoning, ""
	}
	if hashed := g.unlessAddress(r.Operation); hashed != r.Operation {
		d.Operation, r.Operation = r.Operation, hashed
	}
	d.Findings = rewrite(&r.Findings, func(f *auditchain.Finding) {
		if f.Code == policy.NewDestination || r.Kind == auditchain.KindEffect || quotes(f.Detail) {
			f.Detail = ""
		}
	})
	d.Rules = rewrite(&r.Rules, func(rule *auditchain.Rule) {
		if quotes(rule.Failure) {
			rule.Failure = ""
		}
	})
	d.Labels = rewrite(&r.Labels, func(l *auditchain.Label) {
		l.SourceID, l.ID, l.DerivedFrom = "", g.unlessAddress(l.ID), g.unlessAddresses(l.DerivedFrom)
	})
	d.Untrusted = rewrite(&r.Untrusted, func(a *auditchain.Argument) {
		a.Name, a.Cited = g.unlessAddress(a.Name), g.unlessAddresses(a.Cited)
	})
	return d, !reflect.ValueOf(&d).Elem().IsZero()
}

// rewrite replaces a list by a copy in which edit has seen each element. It returns
// the list as it was, or nil if nothing has changed.
func rewrite[T any](list *[]T, edit func(*T)) (whole []T) {
	edited := slices.Clone(*list)
	for i := range edited {
		edit(&edited[i])
	}
	if len(edited) > 0 && !reflect.DeepEqual(edited, *list) {
		whole, *list = *list, edited
	}
	return whole
}

// unlessAddress returns a name as it is, or its keyed digest if it holds a URL or a mail address.
func (g *Guardian) unlessAddress(name string) string {
	if !auditchain.IsAddress(name) {
		return name
	}
	return auditchain.DigestMark + g.keyed([]byte("name "+name)).String()
}

func (g *Guardian) unlessAddresses(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = g.unlessAddress(name)
	}
	return names
}

// mayQuote reports whether text holds one of the named values, or a word that has
// the form of an address, a host or a path and that the policy's author did not write.
func mayQuote(text string, named []string, policyText func() string) bool {
	if text == "" {
		return false
	}
	lower := strings.ToLower(text)
	for _, value := range named {
		if value != "" && strings.Contains(lower, strings.ToLower(value)) {
			return true
		}
	}
	previous := ""
	for word := range strings.FieldsSeq(text) {
		bare := strings.TrimFunc(word, func(r rune) bool { return unicode.IsPunct(r) && r != '/' })
		isRuleName := previous == "(rule"
		if !isRuleName && strings.ContainsAny(bare, `@./\:`) && !strings.Contains(policyText(), bare) {
			return true
		}
		previous = word
	}
	return false
}
