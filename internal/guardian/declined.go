package guardian

import (
	"context"
	"slices"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// An ask that a client puts to its own user takes the call's limits and keys at once,
// since the call may then run without another word. They are given back if the user
// declines, which shows in a result that says "blocked", or in a turn that ends with no result.

// releaseDeclined gives back what the unanswered local asks of a turn hold, once it is over.
func (j *judgement) releaseDeclined(ctx context.Context) (*objection, error) {
	subagent := j.subagent()
	switch j.step.Hook {
	case acs.TurnStart, acs.TurnEnd, acs.SessionEnd:
	case acs.UserMessage:
		if len(j.traits.Turns) > 0 {
			return nil, nil // the client marks its turns, and this is within one
		}
	case acs.SubagentStop:
		subagent = clip(j.step.Payload.Get("subagent_session_id").Text(), shortText)
	default:
		return nil, nil
	}
	if !j.session.Terms.offers(acs.ToolCallResult.Method()) {
		return nil, nil // a call that ran has no result either
	}
	var declined []string
	for _, c := range j.session.Open {
		holds := c.AskedLocally && (c.Reserved || c.Charged) && !c.isRunningMCP()
		if !holds || c.Subagent != subagent || j.traits.hasLostResult(c.RequestID) {
			continue
		}
		declined = append(declined, c.RequestID)
		j.find("ask_declined", c.RequestID)
		j.outcome.writes = append(j.outcome.writes, store.Settlement{SessionID: j.SessionID, RequestID: c.RequestID, State: store.Released})
		if err := j.refund(ctx, &c, false); err != nil {
			return nil, err
		}
	}
	if declined != nil {
		j.outcome.change.Declined = &declined
	}
	return nil, nil
}

// subagent returns the subagent that sent the step, for a client whose subagents share its session.
func (j *judgement) subagent() string {
	return clip(j.Metadata.Get("subagent_session_id").Text(), shortText)
}

// settleCharges has a local ask's result say whether its charges count.
func (j *judgement) settleCharges(ctx context.Context, c *call) error {
	open := slices.ContainsFunc(j.session.Open, func(other call) bool { return other.RequestID == c.RequestID })
	ran := j.outcomeOfCall() != store.Released
	if !c.AskedLocally || ran == open {
		return nil // they stand as they are, and a second result cannot free them
	}
	if ran {
		return j.retake(ctx, c, j.outcomeOfCall())
	}
	return j.refund(ctx, c, false)
}

// retake has a local ask that was taken for declined, and has run, hold its limits and keys again.
func (j *judgement) retake(ctx context.Context, c *call, state store.ReservationState) error {
	if c.Reserved {
		j.outcome.writes = append(j.outcome.writes, store.Settlement{SessionID: j.session.Head.SessionID, RequestID: c.RequestID, State: state, Retake: true})
	}
	return j.refund(ctx, c, true)
}

// assumeConfirmed takes a result that cites no known call for that of the oldest local
// ask about its tool. That call may have run, so it must keep what it holds.
func (j *judgement) assumeConfirmed() {
	tool := clean(j.step.Tool.Name, shortText)
	i := slices.IndexFunc(j.session.Open, func(c call) bool { return c.AskedLocally && c.Tool == tool && c.MCPID.IsZero() })
	if i >= 0 && j.outcomeOfCall() != store.Released {
		j.outcome.change.Closed = j.session.Open[i].RequestID
	}
}

// refund has the step's record take back the charges of a call, or undo that.
func (j *judgement) refund(ctx context.Context, c *call, undo bool) error {
	if !c.Charged {
		return nil
	}
	session := j.session.Head.SessionID
	budgets, err := j.g.config.Store.ChargedBy(ctx, session, c.RequestID)
	for _, budget := range budgets {
		j.outcome.writes = append(j.outcome.writes, store.Refund{Budget: budget, SessionID: session, RequestID: c.RequestID, Undo: undo})
		j.outcome.locks = append(j.outcome.locks, budget)
	}
	return err
}
