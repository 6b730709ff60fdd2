package evidence

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// leeway is how far a sink's clock may differ from Guardian's.
const leeway = 30 * time.Second

// Compare holds an effect to its call. It is repeated if one of its [Marks] has
// been seen before.
func Compare(call, r *auditchain.Receipt, repeated bool) (violations []Violation) {
	if !mayRun(call) {
		return []Violation{stopped(Effect, call, r)}
	}
	add := func(rule Rule, format string, args ...any) {
		violations = append(violations, rule.broke(Effect, call, r, format, args...))
	}
	effect, permit := &r.Effect, &call.Permit
	// An operation that holds an address may have been erased from only one of the two.
	want := cmp.Or(call.Operation, call.Tool)
	if r.Operation != want && !mayBeErased(want, r.Operation) && !mayBeErased(r.Operation, want) {
		add(operationChanged, "%q was allowed, and %q was done", want, r.Operation)
	}
	isStray := func(target auditchain.Hash) bool { return allowedAs(permit, target).IsZero() }
	if permit.Targets != nil && (slices.ContainsFunc(effect.Targets, isStray) || effect.Targets == nil) {
		add(targetChanged, "the effect is on %q, which the call was not allowed to act on", cmp.Or(r.Target, erased))
	}
	if !r.ArgumentsDigest.IsZero() && r.ArgumentsDigest != cmp.Or(permit.ArgumentsDigest, call.ArgumentsDigest) {
		add(argumentsChanged, "the arguments are not those that were allowed")
	}
	if !ranAsCaller(call, r) {
		who := cmp.Or(effect.Principal, r.UserID, erased)
		add(principalChanged, "it ran as %q, who is not the call's key, agent or user", who)
	}
	if repeated && r.Target == "" {
		add(effectDuplicated, "the sink has seen this call, or its idempotency key, act before")
	} else if repeated {
		add(effectDuplicated, "the sink has seen this call, or its idempotency key, act on %q before", r.Target)
	}

	if arrivedLate(call, r) {
		switch late := effect.ObservedAt.Sub(call.ApprovalExpires); {
		case effect.ObservedAt.IsZero() || isSkewed(call, r):
			add(expiryAmbiguous, "it arrived after its approval had expired, and has no observed_at that can be true")
		case late > leeway:
			add(ranAfterExpiry, "it ran %s after the approval %s had expired", late.Round(time.Second), call.ApprovalID)
		}
	}
	return violations
}

// erased stands in a violation for text that the log no longer has.
const erased = "(erased)"

// mayBeErased reports whether a digest may be what is left of an operation.
func mayBeErased(operation, digest string) bool {
	return auditchain.IsAddress(operation) && strings.HasPrefix(digest, auditchain.DigestMark)
}

// ranAsCaller reports whether an effect names no principal, or the call's key,
// agent or user. Digests tell that even where the names have been erased.
func ranAsCaller(call, r *auditchain.Receipt) bool {
	digest := r.UserDigest
	if !digest.IsZero() && (digest == call.UserDigest || slices.Contains(call.Permit.Principals, digest)) {
		return true
	}
	if name := cmp.Or(r.Effect.Principal, r.UserID); name != "" {
		return name == call.KeyID || name == call.AgentID || name == call.UserID
	}
	return digest.IsZero()
}

// arrivedLate reports whether only the sink's clock can say that an effect came
// within its approval. What arrived in time ran in time.
func arrivedLate(call, r *auditchain.Receipt) bool {
	return mayRun(call) && !call.Permit.Local && !call.ApprovalExpires.IsZero() && r.Time.After(call.ApprovalExpires)
}

// isSkewed reports whether an effect is dated before its decision or after its arrival.
func isSkewed(call, r *auditchain.Receipt) bool {
	seen := r.Effect.ObservedAt
	return !seen.IsZero() && (seen.Before(call.Time.Add(-leeway)) || seen.After(r.Time.Add(leeway)))
}

// allowedAs returns the target of a permit that a name stands for, if any.
func allowedAs(permit *auditchain.Permit, name auditchain.Hash) (target auditchain.Hash) {
	for _, names := range permit.Targets {
		if i := slices.Index(names, name); i == 0 {
			return name
		} else if i > 0 {
			target = names[0]
		}
	}
	return target
}

// Marks returns names that an effect shares with any that repeats it. They are
// the sink's own, since two sinks may well see one effect.
func Marks(call, r *auditchain.Receipt) (marks []string) {
	if call.Permit.Repeatable {
		return nil
	}
	mark := func(parts ...any) {
		marks = append(marks, auditchain.Sum(fmt.Appendf(nil, "%+q %+q", r.Effect.Sink, parts)).String())
	}
	names := r.Effect.Targets
	if call.Permit.Targets == nil || names == nil {
		names = []auditchain.Hash{{}} // with nothing to tell them apart, a call has one effect
	}
	for _, name := range names {
		target := cmp.Or(allowedAs(&call.Permit, name), name)
		mark(call.SessionID, call.RequestID, target)
		if !r.Effect.Key.IsZero() {
			mark(r.Effect.Key, r.Operation, target)
		}
	}
	slices.Sort(marks)
	return slices.Compact(marks)
}

// stopped returns the violation of a call that ran though it was not let through.
func stopped(stage Stage, call, r *auditchain.Receipt) Violation {
	because := func(codes ...string) bool {
		return slices.ContainsFunc(call.ReasonCodes, func(code string) bool { return slices.Contains(codes, code) })
	}
	rule, outside := ranAfterDeny, because("ibac_intent_mismatch")
	switch {
	case outside && call.Depth > 0, because("subagent_denied", "parent_ended", "intent_widened", "subagent_too_deep"):
		rule = delegationExceeded
	case outside:
		rule = intentExceeded
	case because("approval_expired"):
		rule = ranAfterExpiry
	case because("idempotency_duplicate", "idempotency_conflict"):
		rule = effectDuplicated
	case call.Decision == acs.Ask:
		rule = ranUnapproved
	}
	return rule.broke(stage, call, r, "it ran, though the answer was %s %v", call.Decision, call.ReasonCodes)
}

// compareResult holds a tool's result to its call.
func compareResult(call, r *auditchain.Receipt) []Violation {
	switch {
	case r.ExitStatus == "blocked":
	case !mayRun(call):
		return []Violation{stopped(Invocation, call, r)}
	case hasFinding(r, "ran_without_approval"):
		return []Violation{ranAfterDeny.broke(Invocation, call, r, "it ran, though an approver had refused it")}
	case call.Tool != "" && call.Tool != r.Tool:
		const format = "the tool %q was allowed, and %q ran"
		return []Violation{operationChanged.broke(Invocation, call, r, format, call.Tool, r.Tool)}
	}
	return nil
}

func hasFinding(r *auditchain.Receipt, code string) bool {
	return slices.ContainsFunc(r.Findings, func(f auditchain.Finding) bool { return f.Code == code })
}
