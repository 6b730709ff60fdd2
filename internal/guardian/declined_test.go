//go:build unix

package guardian_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestADeclinedAskGivesBackItsBudgetAndKey(t *testing.T) {
	endTurn := func(s *guardiantest.Session) {
		s.Step(acs.TurnEnd, `{"turn_id": "t", "outcome": "completed"}`).Want(acs.Allow)
	}
	type session = *guardiantest.Session
	cases := []struct {
		name  string
		then  func(s session, ask *guardiantest.Answer)
		freed bool
	}{
		{"the turn ends", func(s session, _ *guardiantest.Answer) { endTurn(s) }, true},
		{"the user speaks", func(s session, _ *guardiantest.Answer) { says(s, "No.", "") }, true},
		{"the session ends", func(s session, _ *guardiantest.Answer) { s.Step(acs.SessionEnd, `{"reason": "completed"}`) }, true},
		{"it is blocked", func(s session, ask *guardiantest.Answer) { resultOf(s, "refund", ask, "blocked") }, true},
		{"it is still open", func(session, *guardiantest.Answer) {}, false},
		{"it ran", func(s session, ask *guardiantest.Answer) {
			resultOf(s, "refund", ask, "success")
			resultOf(s, "refund", ask, "blocked")
			endTurn(s)
		}, false},
		{"it ran, and its result is late", func(s session, ask *guardiantest.Answer) {
			endTurn(s)
			resultOf(s, "refund", ask, "success")
			resultOf(s, "refund", ask, "success")
		}, false},
		{"it ran, and its result is lost", func(s session, ask *guardiantest.Answer) {
			resultOf(s, "refund", ask, "invalid")
			endTurn(s)
		}, false},
		{"it failed, and its result is late", func(s session, ask *guardiantest.Answer) {
			endTurn(s)
			resultOf(s, "refund", ask, "failure")
		}, false},
		{"its result is late and lost", func(s session, ask *guardiantest.Answer) {
			endTurn(s)
			resultOf(s, "refund", ask, "invalid")
		}, false},
		{"its result cites no call", func(s session, _ *guardiantest.Answer) {
			reads(s, "refund", "Done.", "")
			endTurn(s)
		}, false},
		{"a subagent's turn ends", func(s session, _ *guardiantest.Answer) {
			s.Metadata["subagent_session_id"] = "other"
			endTurn(s)
		}, false},
		{"the client sends no results", func(s session, _ *guardiantest.Answer) {
			endTurn(s.Open(func(h *acs.ClientHello) {
				h.Methods = slices.DeleteFunc(h.Methods, func(m string) bool { return m == acs.ToolCallResult.Method() })
			}))
		}, false},
	}
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, refundPolicy+`
limits: [{id: cap, per: args.order, amount: args.cents, max: 1000}]
idempotency: [{id: once, when: args.cents > 200, key: args.order}]`)
		for _, c := range cases {
			call := func(s session, cents int) *guardiantest.Answer {
				return s.Call("refund", fmt.Sprintf(`{"order": %q, "cents": %d}`, c.name, cents))
			}
			s := g.Open()
			s.Metadata = map[string]any{"platform": "claude-code"}
			c.then(s, call(s, 900).Want(acs.Ask))

			equal(t, c.name+": the budget is free", call(g.Open(), 200).Decision == acs.Allow, c.freed)
			if c.freed {
				call(g.Open(), 400).Want(acs.Allow)
			} else {
				call(g.Open(), 100).Want(acs.Allow) // it was charged once
			}
		}
		held := storetest.Column(t, storetest.SQL(t, at), `SELECT label FROM reservations WHERE state = 'released'`)
		equal(t, "keys that are free though their call may have run", fmt.Sprint(held), "[]")
		g.Verify()
	})
}
