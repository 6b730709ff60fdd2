package calls

import (
	"context"

	"github.com/guardian/guardian/internal/decide/step"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
)

// An ask that a client puts to its own user takes the call's limits and keys at once,
// since the call may then run without another word. They are given back if the user
// declines, which shows in a result that says "blocked", or in a turn that ends with no result.

// ReleaseDeclined gives back what the unanswered local asks of a turn hold, once it is over.
func (t *Tracker) ReleaseDeclined(ctx context.Context, s *step.Step) error {
	subagent := subagentIn(s.Metadata)
	switch s.Hook {
	case acs.TurnStart, acs.TurnEnd, acs.SessionEnd:
	case acs.UserMessage:
		if s.InTurn {
			return nil // The client marks its turns, and this message is within one.
		}
	case acs.SubagentStop:
		subagent = subagentIn(s.Payload)
	default:
		return nil
	}
	if !s.Terms.Offers(acs.ToolCallResult.Method()) {
		return nil // With such a client, a call that ran has no result either.
	}
	var declined []string
	for _, c := range t.State.Open {
		holds := c.AskedLocally && (c.Reserved || c.Charged) && !c.isRunningMCP()
		if !holds || c.Subagent != subagent || s.HasLostResult(c.RequestID) {
			continue
		}
		declined = append(declined, c.RequestID)
		s.Find("ask_declined", c.RequestID)
		s.Write(store.Settlement{SessionID: s.SessionID, RequestID: c.RequestID, State: store.Released})
		if err := refund(ctx, s, &c, false); err != nil {
			return err
		}
	}
	if declined != nil {
		t.Change.Declined = &declined
	}
	return nil
}

func subagentIn(v acs.Value) string {
	return redact.Clip(v.Get("subagent_session_id").Text(), redact.ShortText)
}

// settleCharges has a local ask's result say whether its charges count.
func (t *Tracker) settleCharges(ctx context.Context, s *step.Step, c *Call) error {
	if s.Outcome() != store.Released {
		return t.State.Retake(ctx, s, c, s.Outcome())
	}
	if c.AskedLocally && t.State.byID(c.RequestID) != nil { // A second result cannot free them.
		return refund(ctx, s, c, false)
	}
	return nil
}

// Retake has a call that has run hold its limits and keys again, if it is a local ask
// that was taken for declined.
func (t *State) Retake(ctx context.Context, s *step.Step, c *Call, outcome store.ReservationState) error {
	if !c.AskedLocally || t.byID(c.RequestID) != nil {
		return nil
	}
	if c.Reserved {
		s.Write(store.Settlement{SessionID: s.SessionID, RequestID: c.RequestID, State: outcome, Retake: true})
	}
	return refund(ctx, s, c, true)
}

// assumeAskRan takes a result that cites no known call for that of the oldest local
// ask about its tool. That call may have run, so it must keep what it holds.
func (t *Tracker) assumeAskRan(s *step.Step) {
	tool := redact.Short(s.Tool.Name)
	asked := t.State.find(func(c *Call) bool { return c.AskedLocally && c.Tool == tool && c.MCPID.IsZero() })
	if asked != nil && s.Outcome() != store.Released {
		t.Change.Closed = asked.RequestID
	}
}

// refund has the step's record take back the charges of a call, or undo that.
func refund(ctx context.Context, s *step.Step, c *Call, undo bool) error {
	if !c.Charged {
		return nil
	}
	budgets, err := s.Store.ChargedBy(ctx, s.SessionID, c.RequestID)
	for _, budget := range budgets {
		s.Write(store.Refund{Budget: budget, SessionID: s.SessionID, RequestID: c.RequestID, Undo: undo})
	}
	s.Locks = append(s.Locks, budgets...)
	return err
}
