package redact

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

// MoveToErasable moves what a receipt says of targets and of its user into the parts
// of its record that can be erased.
func (x *Redactor) MoveToErasable(receipt *auditchain.Receipt, parts *auditchain.Parts) (err error) {
	details, found := x.takeDetails(receipt)
	if x.Retain == RetainNone {
		// Of all details, only what an operator has written is kept.
		details.Target, details.Extension = "", nil
		found = found && (receipt.Kind == auditchain.KindApproval || receipt.Kind == auditchain.KindReconciliation)
	}
	if found {
		details.Salt = rand.Text()
		if parts.Details, err = details.Bytes(); err != nil {
			return err
		}
	}
	if receipt.UserID != "" {
		parts.User, err = x.Digest.UserPart(receipt.UserID)
		receipt.UserID = ""
	}
	return err
}

// takeDetails moves out of r each text that names a target or may quote one, and
// reports whether there was any.
func (x *Redactor) takeDetails(r *auditchain.Receipt) (d auditchain.Details, found bool) {
	named := append(strings.Split(r.Target, ","), r.UserID)
	policyText := sync.OnceValue(x.PolicyText)
	quotes := func(text string) bool { return mayQuote(text, named, policyText) }

	d.Target, r.Target = r.Target, ""
	d.Extension, r.Extension = r.Extension, nil
	// A person may write anything, and so may the source of an untrusted argument.
	if r.Approver != "" || r.Untrusted != nil || quotes(r.Reasoning) {
		d.Reasoning, r.Reasoning = r.Reasoning, ""
	}
	if hashed := x.unlessAddress(r.Operation); hashed != r.Operation {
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
		l.SourceID, l.ID, l.DerivedFrom = "", x.unlessAddress(l.ID), x.unlessAddresses(l.DerivedFrom)
	})
	d.Untrusted = rewrite(&r.Untrusted, func(a *auditchain.Argument) {
		a.Name, a.Cited = x.unlessAddress(a.Name), x.unlessAddresses(a.Cited)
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
func (x *Redactor) unlessAddress(name string) string {
	if !auditchain.IsAddress(name) {
		return name
	}
	return auditchain.DigestMark + x.Digest.Sum([]byte("name "+name)).String()
}

func (x *Redactor) unlessAddresses(names []string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		names[i] = x.unlessAddress(name)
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
