package approval

import (
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// A Scope says how far `guardian allow` lifts an ask.
type Scope string

// The scopes, the narrowest first.
const (
	Once    Scope = "once"    // the same call passes one time
	Session Scope = "session" // its like passes for the rest of the session
	Always  Scope = "always"  // an exception in the policy covers it too
)

// Scopes lists them all.
var Scopes = []Scope{Once, Session, Always}

// Code returns the reason code of the record of a lift.
func (s Scope) Code() string { return "allow_" + string(s) }

// ScopeOf returns the scope of the lift that a receipt records, or "" if it records none.
func ScopeOf(r *auditchain.Receipt) Scope {
	for _, scope := range Scopes {
		if r.Kind == auditchain.KindApproval && slices.Contains(r.ReasonCodes, scope.Code()) {
			return scope
		}
	}
	return ""
}

// incidentalArguments holds the arguments of the coding agents' own tools that are neither the
// command nor the target, by tool.
var incidentalArguments = map[string][]string{
	"Bash":       {"timeout", "run_in_background"},
	"PowerShell": {"timeout", "run_in_background"},
	"Shell":      {"timeout"},
	"Read":       {"offset", "limit", "pages"},
	"Write":      {"content"},
	"Edit":       {"old_string", "new_string", "replace_all"},
	"MultiEdit":  {"edits"},
	"WebFetch":   {"prompt"},
}

// likeDigest returns what is the same for two calls that are alike: the rules that ask, the tool,
// the folder, and the whole command line or the target. For other tools all arguments count.
func likeDigest(s *step.Step, objections []string) auditchain.Hash {
	arguments := withoutLabels(s)
	if _, isCodingAgent := labelArguments[s.Platform()]; isCodingAgent && !s.Wrapped {
		for _, name := range incidentalArguments[s.Tool.Name] {
			arguments = arguments.With(name, acs.Value{})
		}
	}
	rules := slices.Sorted(slices.Values(objections))
	return s.Digest.Sum(fmt.Appendf(nil, "like %s %+q", actionDigest(s, arguments), rules))
}

// UseUnneeded returns, as used, the approval that was granted together with an exception for a call
// that now goes ahead, or nil. It would otherwise let the call through once the exception is deleted.
func (t *Tracker) UseUnneeded(s *step.Step) *Approval {
	a := t.State.Find(func(a *Approval) bool {
		isUsable := a.Scope == Always && a.State == store.Approved && s.Now().Before(a.ExpiresAt)
		return isUsable && a.Action == actionDigest(s, withoutLabels(s))
	})
	if a != nil {
		a.State = store.Used
	}
	return a
}
