package guardian

import (
	"crypto/rand"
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
	details, found := takeDetails(&receipt, g.Policy())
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
func takeDetails(r *auditchain.Receipt, set *policy.Set) (d auditchain.Details, found bool) {
	named := append(strings.Split(r.Target, ","), r.UserID)
	policyText := sync.OnceValue(set.Text)
	quotes := func(text string) bool { return mayQuote(text, named, policyText) }

	d.Target, r.Target = r.Target, ""
	d.Extension, r.Extension = r.Extension, nil
	// A person may write anything, and so may the source of an untrusted argument.
	if r.Approver != "" || r.Untrusted != nil || quotes(r.Reasoning) {
		d.Reasoning, r.Reasoning = r.Reasoning, ""
	}
	d.Findings = blank(&r.Findings, func(f *auditchain.Finding) (*string, bool) {
		return &f.Detail, f.Code == policy.NewDestination || r.Kind == auditchain.KindEffect || quotes(f.Detail)
	})
	d.Rules = blank(&r.Rules, func(rule *auditchain.Rule) (*string, bool) {
		return &rule.Failure, quotes(rule.Failure)
	})
	d.Labels = blank(&r.Labels, func(l *auditchain.Label) (*string, bool) {
		return &l.SourceID, true
	})
	return d, d.Target != "" || d.Reasoning != "" || len(d.Findings)+len(d.Rules)+len(d.Labels)+len(d.Extension) > 0
}

// blank replaces a list by a copy without the texts that pick chooses. It returns
// the list as it was, or nil if that changed nothing.
func blank[T any](list *[]T, pick func(*T) (text *string, chosen bool)) (whole []T) {
	blanked := slices.Clone(*list)
	for i := range blanked {
		if text, chosen := pick(&blanked[i]); chosen && *text != "" {
			whole, *text = *list, ""
		}
	}
	*list = blanked
	return whole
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
