//go:build unix

package guardian_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

const turnEnd = `{"turn_id": "t1", "outcome": "completed"}`

func TestPanicIsARecordedDenial(t *testing.T) {
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) {
		c.Inspect = func(in *policy.Input) {
			if in.Step.Tool.Name != "read" {
				panic("on purpose")
			}
		}
	})
	s := g.Open()
	equal(t, "recorded", g.Receipt(s.Call("erase", "{}").Want(acs.Deny, "internal_error")).Decision, acs.Deny)
	s.Step(acs.TurnEnd, turnEnd).Want(acs.Allow, "internal_error")
	s.Call("read", "{}").Want(acs.Allow)
	g.Verify()
}

func TestRuleThatFailsDenies(t *testing.T) {
	g := start(t, rules(`
  - {id: small, tools: [refund], when: args.cents < 10, decision: allow}
  - {id: endless, tools: [sum], when: "args.n.all(a, args.n.all(b, args.n.all(c, a + b + c == 0)))", decision: allow}`))
	s := g.Open()
	s.Call("refund", "{}").Want(acs.Deny, "rule_error")
	if a := s.Call("refund", `{"cents": "FAKE-9931"}`).Want(acs.Deny, "rule_error"); strings.Contains(a.Reasoning, "FAKE") || !strings.Contains(a.Reasoning, "small") {
		t.Errorf("the reasoning must name the rule and not the value: %s", a.Reasoning)
	}
	g.Receipt(s.Call("sum", `{"n": [0`+strings.Repeat(",0", 5000)+`]}`).Want(acs.Deny, "rule_over_limit"))
	s.Call("refund", `{"cents": 5}`).Want(acs.Allow)
}

// wantUnrecorded checks how each kind of request fares when nothing can be stored.
func wantUnrecorded(t *testing.T, s *guardiantest.Session, cause string) (denied acs.Value) {
	t.Helper()
	denied = s.CallEnvelope("erase", "{}")
	for _, a := range []*guardiantest.Answer{
		s.Send(denied).Want(acs.Deny, "not_recorded", cause),
		s.Step(acs.TurnEnd, turnEnd).Want(acs.Allow, "not_recorded", cause),
		s.Hello().WantRefusal(acs.CodeSessionRefused, "not_recorded"),
		s.Method(acs.MethodPing, "{}").Want(acs.Allow),
	} {
		if !a.Signed || a.ChainHash != "" || !a.PolicyData.IsZero() {
			t.Errorf("want a signature and no hashes, got %s", a.Envelope)
		}
	}
	return denied
}

func TestOverloadDenies(t *testing.T) {
	entered, leave := make(chan struct{}), make(chan struct{})
	g := start(t, guardiantest.AllowAll, func(c *guardian.Config) {
		c.MaxInFlight = 1
		c.Inspect = func(in *policy.Input) {
			if in.Step.Tool.Name == "slow" {
				close(entered)
				<-leave
			}
		}
	})
	s, busy := g.Open(), g.Open()
	var occupant sync.WaitGroup
	occupant.Go(func() { busy.Call("slow", "{}") })
	<-entered
	denied := wantUnrecorded(t, s, "overloaded")
	close(leave)
	occupant.Wait()

	s.Send(denied).WantRefusal(acs.CodeReplayDetected, "")
	s.Call("erase", "{}").Want(acs.Allow)
}

func TestDeadDatabaseDeniesAndLosesNothing(t *testing.T) {
	t.Parallel()
	database := pgtest.NewServer(t)
	g := guardiantest.Start(t, store.Location{Dir: t.TempDir(), URL: database.URL}, guardiantest.AllowAll)
	s := g.Open()
	before := s.Call("read", "{}").Want(acs.Allow)

	database.Crash()
	denied := wantUnrecorded(t, s, "store_unavailable")
	equal(t, "ready", g.Ready(t.Context()) == nil, false)

	database.Start(t)
	s.Metadata["session_state"] = map[string]string{"chain_hash": before.ChainHash}
	s.Call("erase", "{}").Want(acs.Allow)
	s.Send(denied).WantRefusal(acs.CodeReplayDetected, "")
	g.Verify()
}

// The lock is held until the answers have come, so only a deadline can bring them.
func TestHangingDatabaseDeniesInTime(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, guardiantest.AllowAll)
		s := g.Open()
		db := storetest.SQL(t, at)
		db.SetMaxOpenConns(1)
		lock := "BEGIN IMMEDIATE"
		if at.URL != "" {
			lock = "BEGIN; LOCK TABLE records"
		}
		tx, err := db.Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer tx.Close()
		if _, err := tx.ExecContext(t.Context(), lock); err != nil {
			t.Fatal(err)
		}

		s.Call("erase", "{}").Want(acs.Deny, "not_recorded", "store_unavailable")
		wantUnrecorded(t, s.Via(func(message []byte) []byte {
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			defer cancel()
			answer := g.Handle(ctx, message)
			acstest.CheckAnswer(t, answer)
			return answer
		}), "store_unavailable")

		if _, err := tx.ExecContext(t.Context(), "ROLLBACK"); err != nil {
			t.Fatal(err)
		}
		s.Call("erase", "{}").Want(acs.Allow)
		g.Verify()
	})
}
