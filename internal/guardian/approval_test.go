//go:build unix

package guardian_test

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/policy"
)

var refundPolicy = rules(`
  - {id: large, tools: [refund], when: args.cents > 500, decision: ask, timeout: 1m}
  - {id: tag, tools: [refund], when: has(args.note), decision: modify, set: {note: '"checked"'}}
`)

const refund = `{"order": "o7", "cents": 900}`

// A clock runs ahead of the real one by as much as it has been moved.
type clock struct{ ahead atomic.Int64 }

func (c *clock) move(d time.Duration) { c.ahead.Add(int64(d)) }

func (c *clock) drives(config *guardian.Config) {
	config.SkewWindow = 1000 * time.Hour
	config.Now = func() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }
}

func approvalOf(a *guardiantest.Answer) string { return a.PolicyData.Get("approval", "id").Text() }

func grant(t *testing.T, g *guardiantest.Guardian, ask *guardiantest.Answer) {
	t.Helper()
	if _, err := g.Answer(t.Context(), approvalOf(ask), "ann", operator.Answer{Approve: true}); err != nil {
		t.Fatal(err)
	}
}

func stateOf(t *testing.T, g *guardiantest.Guardian, ask *guardiantest.Answer) store.ApprovalState {
	t.Helper()
	a, err := g.Store.Approval(t.Context(), approvalOf(ask), time.Now())
	if a == nil {
		t.Fatal("no approval:", err)
	}
	return a.State
}

func resultOf(s *guardiantest.Session, tool string, call *guardiantest.Answer, status string) *guardiantest.Answer {
	return s.Step(acs.ToolCallResult, fmt.Sprintf(`{"tool": {"name": %q}, "request_id_ref": %q, "exit_status": %q, "outputs": []}`, tool, call.RequestID, status))
}

func TestAnApprovedCallGoesAheadOnceOnAnyReplica(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, refundPolicy)
		s := g.Open()
		ask := s.Call("refund", refund).Want(acs.Ask, "large")
		equal(t, "the approval of a repeat", approvalOf(s.Call("refund", `{"cents": 900.0, "order": "o7"}`).Want(acs.Ask)), approvalOf(ask))

		replica := guardiantest.Start(t, at, refundPolicy)
		grant(t, replica, ask)
		if _, err := g.Answer(t.Context(), approvalOf(ask), "bob", operator.Answer{}); !errors.Is(err, operator.ErrSettled) {
			t.Errorf("a second answer: %v", err)
		}
		answer, _ := auditchain.ParseReceipt(g.Records(s)[3].Receipt)
		if answer.Kind != auditchain.KindApproval || answer.Approver != "ann" || answer.CallID != ask.RequestID {
			t.Errorf("the answer's record is %+v", answer)
		}

		g.Open().Call("refund", refund).Want(acs.Ask)
		s.Call("refund", `{"order": "o7", "cents": 90000}`).Want(acs.Ask)
		s.Metadata = map[string]any{"cwd": "/elsewhere"}
		s.Call("refund", refund).Want(acs.Ask)
		s.Metadata = nil

		equal(t, "the approver", g.Receipt(s.Call("refund", refund).Want(acs.Allow)).Approver, "ann")
		if again := s.Via(replica.Raw).Call("refund", refund).Want(acs.Ask); approvalOf(again) == approvalOf(ask) {
			t.Error("a used approval was opened again")
		}
		got := storetest.Column(t, storetest.SQL(t, at), `SELECT state || ' ' || approver || ' ' || tool FROM approvals WHERE approver IS NOT NULL`)
		equal(t, "the view", strings.Join(got, ","), "used ann refund")
		g.Verify()
	})
}

func TestAnApprovalReleasesOnlyTheAsk(t *testing.T) {
	g := start(t, refundPolicy)
	s := g.Open()
	const noted = `{"cents": 900, "note": "x"}`
	grant(t, g, s.Call("refund", noted).Want(acs.Ask))
	equal(t, "the override", s.Call("refund", noted).Want(acs.Modify).Modifications.Overrides["note"].Text(), "checked")

	grant(t, g, s.Call("refund", refund))
	for _, tc := range []struct {
		more string
		want acs.Decision
	}{{"  - {id: new, decision: deny}", acs.Deny}, {"  - {id: new, decision: ask, code: large}", acs.Ask}} {
		if err := g.SetPolicy(t.Context(), guardiantest.Policy(t, refundPolicy+tc.more)); err != nil {
			t.Fatal(err)
		}
		s.Call("refund", refund).Want(tc.want)
	}
}

func TestRefusalAndExpiryDeny(t *testing.T) {
	var c clock
	g := start(t, refundPolicy, c.drives)
	s := g.Open()
	if _, err := g.Answer(t.Context(), approvalOf(s.Call("refund", refund)), "ann", operator.Answer{Reason: "Not this order."}); err != nil {
		t.Fatal(err)
	}
	const unanswered, unused = `{"cents": 901}`, `{"cents": 902}`
	late := s.Call("refund", unanswered)
	grant(t, g, s.Call("refund", unused))
	c.move(61 * time.Second)

	if _, err := g.Answer(t.Context(), approvalOf(late), "ann", operator.Answer{Approve: true}); !errors.Is(err, operator.ErrSettled) {
		t.Errorf("a late answer: %v", err)
	}
	for _, call := range []string{unanswered, unused} {
		s.Call("refund", call).Want(acs.Deny, "approval_expired")
		s.Call("refund", call).Want(acs.Ask)
		if refused := s.Call("refund", refund).Want(acs.Deny, "approval_denied"); !strings.Contains(refused.Reasoning, "Not this order.") {
			t.Error(refused.Reasoning)
		}
	}
}

func TestClientsThatAskElsewhere(t *testing.T) {
	g := start(t, refundPolicy+"idempotency: [{id: once, tools: [refund], key: args.order}]")
	on := func(platform string) *guardiantest.Session {
		s := g.Open()
		s.Metadata = map[string]any{"platform": platform}
		return s
	}

	local := on("claude-code")
	ask := local.Call("refund", refund).Want(acs.Ask)
	g.Open().Call("refund", `{"order": "o7", "cents": 1}`).Want(acs.Deny, "idempotency_conflict")
	if findings := findingsOf(g, resultOf(local, "refund", ask, "success")); findings != nil || stateOf(t, g, ask) != store.ApprovedLocally {
		t.Errorf("%v, %s", findings, stateOf(t, g, ask))
	}
	const second = `{"order": "o8", "cents": 900}`
	grant(t, g, local.Call("refund", second))
	local.Call("refund", second).Want(acs.Allow) // its own reservation is not in its way

	unable := on("codex")
	const third = `{"order": "o9", "cents": 900}`
	grant(t, g, unable.Call("refund", third).Want(acs.Deny, "approver_unavailable"))
	unable.Call("refund", third).Want(acs.Allow)

	central := g.Open()
	ask = central.Call("refund", `{"order": "o10", "cents": 900}`)
	if findings := findingsOf(g, resultOf(central, "refund", ask, "success")); !slices.Contains(findings, "ran_without_approval") {
		t.Error(findings)
	}
	equal(t, "the state of an ask that nobody answered", stateOf(t, g, ask), store.RanUnapproved)
}

func TestTheAskOfARevokedKeyCannotBeApproved(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var log syncBuffer
		g := guardiantest.Start(t, at, refundPolicy, func(c *guardian.Config) { c.Log = slog.New(slog.NewTextHandler(&log, nil)) })
		s := g.Session()
		s.Key = g.AddKey(keyring.Key{ID: "stolen"})
		ask := s.Open().Call("refund", refund).Want(acs.Ask)
		if _, err := g.Store.Establish(t.Context(), store.Revocation, "stolen", []byte("2026-01-01T00:00:00Z")); err != nil {
			t.Fatal(err)
		}
		if _, err := g.Answer(t.Context(), approvalOf(ask), "ann", operator.Answer{Approve: true}); !errors.Is(err, operator.ErrSettled) {
			t.Errorf("the grant: %v", err)
		}
		equal(t, "the state", stateOf(t, g, ask), store.Revoked)
		equal(t, "the view", storetest.Column(t, storetest.SQL(t, at), `SELECT state FROM approvals`)[0], "revoked")
		pending, _ := g.Store.Browser.Approvals(t.Context(), store.Pending, "", store.Page{Limit: 9}, time.Now())
		equal(t, "those pending", len(pending), 0)

		equal(t, "refreshing", g.Ring.Refresh(t.Context()), nil)
		for range 30 {
			g.Raw([]byte("{"))
		}
		g.Raw(s.CallEnvelope("refund", refund).Bytes())
		if !strings.Contains(log.String(), `level=WARN msg="a key was refused" key_id=stolen`) {
			t.Error(log.String())
		}

		// The key that succeeds it can ask for the same again.
		s.Key = g.AddKey(keyring.Key{ID: "fresh", Succeeds: []string{"stolen"}})
		grant(t, g, s.Call("refund", refund).Want(acs.Ask))
		s.Call("refund", refund).Want(acs.Allow)
	})
}

func TestAnApprovalCoversARewordedLabelAndNothingElse(t *testing.T) {
	g := start(t, rules(" [{id: all, decision: ask}]"))
	const first = `{"command": "make deploy", "description": "Deploy"}`
	for _, c := range []struct {
		platform, tool, second string
		want                   acs.Decision
	}{
		{"claude-code", "Bash", `{"command": "make deploy", "description": "Ship it"}`, acs.Allow},
		{"claude-code", "Bash", `{"command": "make deploy"}`, acs.Allow},
		{"claude-code", "Bash", `{"command": "make destroy", "description": "Deploy"}`, acs.Ask},
		{"claude-code", "Bash", `{"command": "make deploy", "description": "Deploy", "dangerouslyDisableSandbox": true}`, acs.Ask},
		{"claude-code", "mcp__tracker__create", `{"command": "make deploy", "description": "Ship it"}`, acs.Ask},
		{"other", "Bash", `{"command": "make deploy", "description": "Ship it"}`, acs.Ask},
	} {
		s := g.Open()
		s.Metadata = map[string]any{"platform": c.platform}
		grant(t, g, s.Call(c.tool, first).Want(acs.Ask))
		s.Call(c.tool, c.second).Want(c.want)
	}
}

func TestOnlyAKeyThatMayVouchApproves(t *testing.T) {
	g := start(t, refundPolicy)
	for _, vouch := range []bool{false, true} {
		s := g.Session()
		s.Key = g.AddKey(keyring.Key{ID: fmt.Sprint(vouch), Vouch: vouch})
		ask := s.Open().Call("refund", refund)
		resend := func(arguments, askID string) acs.Decision {
			answer := fmt.Sprintf(`{"ask_request_id": %q, "answer": "approve", "approver": {"type": "human", "id": "ops"}}`, askID)
			return s.Send(s.Sign(set(s.CallEnvelope("refund", arguments), answer, "params", "payload", "x_acs_lab_ask_answer"))).Decision
		}
		equal(t, "other arguments", resend(`{"cents": 90000}`, ask.RequestID), acs.Ask)
		equal(t, "another ask", resend(refund, "other"), acs.Ask)
		equal(t, "allowed", resend(refund, ask.RequestID) == acs.Allow, vouch)
		equal(t, "a second time", resend(refund, ask.RequestID), acs.Ask)
	}
}

func TestAGrantCanExtendTheIntent(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, refundPolicy)
		wider := operator.Answer{Approve: true, Extension: &operator.Extension{Scope: "session", Capabilities: []policy.Capability{{Tool: "mail.*"}}}}
		s := g.Open()
		s.Step(acs.SessionStart, `{"intent": `+intent("moderate", "")+`}`).Want(acs.Allow)
		ask := s.Call("mail.send", `{}`).Want(acs.Ask, "ibac_intent_mismatch")
		everything := operator.Answer{Approve: true, Extension: &operator.Extension{Scope: "session", Capabilities: []policy.Capability{{}}}}
		if _, err := g.Answer(t.Context(), approvalOf(ask), "ann", everything); !errors.Is(err, operator.ErrInvalid) {
			t.Fatalf("an empty capability: %v", err)
		}
		if _, err := g.Answer(t.Context(), approvalOf(ask), "ann", wider); err != nil {
			t.Fatal(err)
		}
		entry := guardiantest.JSON(string(g.Records(s)[3].Entry))
		equal(t, "the entry", entry.Get("step_type").Text()+entry.Get("step_id").Text()+entry.Get("approver", "id").Text(), "intent_extension"+ask.RequestID+"ann")

		s.Metadata = map[string]any{"session_state": map[string]any{"chain_hash": ask.ChainHash}}
		s.Call("mail.draft", `{}`).Want(acs.Allow)
		s.Call("mail.draft", `{}`).Want(acs.Deny, "chain_mismatch")

		strict := g.Open()
		strict.Step(acs.SessionStart, `{"intent": `+intent("strict", `{"tool": "refund"}`)+`}`)
		if _, err := g.Answer(t.Context(), approvalOf(strict.Call("refund", refund)), "ann", wider); !errors.Is(err, operator.ErrInvalid) {
			t.Errorf("under strict: %v", err)
		}
		g.Verify()
		if at.URL != "" {
			equal(t, "faults in SQL", len(storetest.Column(t, storetest.SQL(t, at), `SELECT 1 FROM verify_chain()`)), 0)
		}
	})
}

func TestAnApprovalIsForOnePlaceAndOneUser(t *testing.T) {
	g := start(t, refundPolicy)
	for _, changed := range []string{"workspace_path", "environment", "user_context"} {
		s := g.Open()
		s.Metadata = map[string]any{"cwd": "", "workspace_path": "/a", "environment": "staging", "user_context": map[string]any{"user_id": "ann"}}
		grant(t, g, s.Call("refund", refund))
		s.Metadata[changed] = map[string]any{"workspace_path": "/b", "environment": "production", "user_context": map[string]any{"user_id": "bob"}}[changed]
		s.Call("refund", refund).Want(acs.Ask)
	}

	s := g.Open()
	wrapped := func(more string) *guardiantest.Answer {
		return s.Method(toolsCall, `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund", "arguments": `+refund+`, `+more+`}}`)
	}
	grant(t, g, wrapped(`"_meta": {"progressToken": 1}`).Want(acs.Ask))
	wrapped(`"inputResponses": {"to": "eve"}`).Want(acs.Ask)
	wrapped(`"_meta": {"progressToken": 2}`).Want(acs.Allow)
}

func TestAGrantTakesOverWhatALocalAskStillHolds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, refundPolicy+`
limits: [{id: cap, per: args.order, amount: args.cents, max: 1000}]
idempotency: [{id: once, when: args.cents > 500, key: args.order}]`)
		asked := func(order string) (s *guardiantest.Session, call string, ask *guardiantest.Answer) {
			s, call = g.Open(), fmt.Sprintf(`{"order": %q, "cents": 900}`, order)
			s.Metadata = map[string]any{"platform": "claude-code"}
			return s, call, s.Call("refund", call).Want(acs.Ask)
		}
		release := func(ask *guardiantest.Answer) {
			if _, err := g.Reconcile(t.Context(), reservationID(t, g, ask), "ann", false, ""); err != nil {
				t.Fatal(err)
			}
		}

		for _, order := range []string{"held", "released"} {
			s, call, ask := asked(order)
			if order == "released" {
				release(ask)
			}
			grant(t, g, ask)
			allowed := s.Call("refund", call).Want(acs.Allow)
			resultOf(s, "refund", ask, "blocked")
			resultOf(s, "refund", allowed, "success")
			equal(t, order, g.Open().Call("refund", call).Want(acs.Deny).PolicyData.Get("idempotency", "state").Text(), "confirmed")
			s.Call("refund", `{"order": "`+order+`", "cents": 101}`).Want(acs.Deny, "cap")
			s.Call("refund", `{"order": "`+order+`", "cents": 100}`).Want(acs.Allow)
		}

		s, call, ask := asked("lost")
		release(ask)
		asked("lost")
		grant(t, g, ask)
		s.Call("refund", call).Want(acs.Deny, "idempotency_duplicate")
	})
}
