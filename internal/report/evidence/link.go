package evidence

import (
	"context"
	"slices"

	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	// MaxCandidates is how many receipts an [Index] need return.
	MaxCandidates = 256
	// maxAncestors is more than subagents can nest.
	maxAncestors = 16
)

// An Index finds decisions. It may return other receipts too.
type Index interface {
	ByRequest(ctx context.Context, id string) ([]*auditchain.Receipt, error)
	// ByKey returns those of a session first, and then those that were let through.
	ByKey(ctx context.Context, key auditchain.Hash, session string) ([]*auditchain.Receipt, error)
	// Parent returns the session that spawned one, or "".
	Parent(ctx context.Context, session string) (string, error)
}

// isCall includes a subagent's start, which some hosts answer with a tool's result.
func isCall(r *auditchain.Receipt) bool {
	return r.Kind == auditchain.KindStep && (r.Hook == acs.ToolCallRequest || r.Hook == acs.SubagentStart)
}

func mayRun(call *auditchain.Receipt) bool {
	return call.Decision == acs.Allow || call.Decision == acs.Modify || call.Permit.Local
}

// Link finds the call of a result or an effect, and says what is wrong with the
// link. The call is nil if there is none, or if it could be one of several.
func Link(
	ctx context.Context, index Index, r *auditchain.Receipt,
) (call *auditchain.Receipt, violations []Violation, err error) {
	stage, orphaned := Invocation, resultWithoutDecision
	if r.Kind == auditchain.KindEffect {
		stage, orphaned = Effect, effectWithoutDecision
	}
	session, request := cites(r)
	var found []*auditchain.Receipt
	if request != "" {
		if found, err = index.ByRequest(ctx, request); err != nil {
			return nil, nil, err
		}
		found = slices.DeleteFunc(found, func(r *auditchain.Receipt) bool { return !isCall(r) })
	}
	// A key still finds the call behind a false id, so that gate 2 can judge it.
	byKey := len(found) == 0 && !r.Effect.Key.IsZero()
	if byKey {
		if found, err = index.ByKey(ctx, r.Effect.Key, session); err != nil {
			return nil, nil, err
		}
	}
	found, related, err := nearest(ctx, index, found, session)
	if err != nil {
		return nil, nil, err
	}
	if byKey {
		found = prefer(found, mayRun) // over its ask, and its repeats that were refused
	}
	isAnother := func(c *auditchain.Receipt) bool { return c.SessionID != found[0].SessionID || c.Seq != found[0].Seq }
	if len(found) > 0 && !slices.ContainsFunc(found, isAnother) {
		call = found[0]
	}

	add := func(rule Rule, format string, args ...any) {
		violations = append(violations, rule.broke(stage, call, r, format, args...))
	}
	switch {
	case len(found) == 0 && request == "":
		add(orphaned, "it names no call that was decided")
	case len(found) == 0 || byKey && request != "":
		add(orphaned, "no call with the request id %s was decided", request)
	case call == nil:
		add(linkAmbiguous, "it could belong to any of %d calls, such as %s and %s",
			len(found), found[0].RequestID, found[len(found)-1].RequestID)
	case !related:
		add(principalChanged, "it ran in the session %q, which is neither the call's nor above or below it", session)
	}
	return call, violations, nil
}

// prefer returns the calls that pass a test, or all if none does.
func prefer(calls []*auditchain.Receipt, test func(*auditchain.Receipt) bool) []*auditchain.Receipt {
	if !slices.ContainsFunc(calls, test) {
		return calls
	}
	return slices.DeleteFunc(calls, func(c *auditchain.Receipt) bool { return !test(c) })
}

// nearest returns the calls of a session, else those of its lineage, else all.
func nearest(
	ctx context.Context, index Index, calls []*auditchain.Receipt, session string,
) (_ []*auditchain.Receipt, related bool, err error) {
	own := func(c *auditchain.Receipt) bool { return c.SessionID == session }
	if session == "" || len(calls) == 0 || slices.ContainsFunc(calls, own) {
		return prefer(calls, own), true, nil
	}
	above := func(session, other string) bool {
		for i := 0; i < maxAncestors && err == nil && other != "" && other != session; i++ {
			other, err = index.Parent(ctx, other)
		}
		return other == session
	}
	kin := func(c *auditchain.Receipt) bool { return above(session, c.SessionID) || above(c.SessionID, session) }
	calls = prefer(calls, kin)
	related = kin(calls[0])
	return calls, related, err
}
