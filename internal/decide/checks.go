package decide

import (
	"context"
	"errors"
	"strings"

	"github.com/guardian/guardian/internal/decide/calls"
	"github.com/guardian/guardian/internal/decide/destination"
	"github.com/guardian/guardian/internal/decide/skills"
	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/decide/subagent"
	"github.com/guardian/guardian/pkg/acs"
)

// These two lists are all of Guardian's own rules, in the order in which they run.
// Each list stops at its first objection. A new check joins one of them.

// intake notes what a step brings into its session. It runs in a session that has
// ended too, because a client may be unable to withhold what it has read.
func (p *pipeline) intake(ctx context.Context) error {
	return p.runAll(ctx,
		p.taint.ReadClientNotes,
		p.traits.Subagent.FindParent,
		p.traits.Intent.Inherit,
		p.traits.Subagent.CheckParent,
		p.traits.Subagent.ReadLostStops,
		p.calls.Pair,
		p.approvals.CloseOnResult,
		destination.Confirm,
		p.taint.MakeUpForLoss,
		subagent.NoteStop,
		p.taint.TakeIn,
		p.calls.ReleaseDeclined,
	)
}

// checks decide whether the step may go on to the policy.
func (p *pipeline) checks(ctx context.Context) error {
	return p.runAll(ctx,
		calls.WithholdStopped,
		p.taint.CheckStandIns,
		p.checkChainHead,
		p.traits.Intent.Check,
		p.traits.Subagent.CheckStart,
		skills.Check,
		p.traits.Turn.Check,
		p.taint.NoteCompaction,
		p.inventory.Check,
		p.pins.Check,
	)
}

// check runs the checks, and returns the first objection or failure.
func (p *pipeline) check(ctx context.Context) error {
	// This comes before all that could deny a subagentStart, or the child would run unbound.
	err := p.traits.Subagent.AnnounceChild(ctx, &p.Step)
	if isFailure(err) {
		return err
	}
	if !p.Terms.Admits(p.AgentID) || !p.Key.Admits(p.AgentID) {
		return errIdentityMismatch
	}
	if p.Hook == acs.SessionEnd && !p.state.Ended {
		p.ends = true
		p.traits.Subagent.EndChildren(&p.Step)
	}
	if err == nil {
		err = p.intake(ctx)
	}
	if p.state.Ended && !isFailure(err) {
		return errSessionEnded
	}
	if err == nil {
		err = p.checks(ctx)
	}
	if objection, ok := errors.AsType[*step.Objection](err); ok && !p.HasFinding(objection.Code) {
		p.Find(objection.Code, "")
	}
	return err
}

func (p *pipeline) runAll(ctx context.Context, checks ...step.Check) error {
	for _, check := range checks {
		if err := check(ctx, &p.Step); err != nil {
			return err
		}
	}
	return nil
}

// isFailure reports whether err is an error and not an objection.
func isFailure(err error) bool {
	_, isObjection := errors.AsType[*step.Objection](err)
	return err != nil && !isObjection
}

var (
	errIdentityMismatch = step.Deny("identity_mismatch",
		"This session belongs to another agent_id. Open a session of your own.")
	errSessionEnded = step.Deny("session_ended", "This session has ended. Send a new handshake to reopen it.")
)

// checkChainHead holds a client that keeps the chain to the session's head.
func (p *pipeline) checkChainHead(_ context.Context, s *step.Step) error {
	claimed := strings.ToLower(s.Metadata.Get("session_state", "chain_hash").Text())
	if claimed != "" && claimed != s.Head.ChainHash.String() && claimed != p.state.LastSeen.String() {
		return step.Deny("chain_mismatch",
			"The chain_hash that you sent is not the session's head. Send the step again with the one in this answer.")
	}
	return nil
}
