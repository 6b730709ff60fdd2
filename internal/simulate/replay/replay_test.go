//go:build unix

package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/simulate/replay"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
}

const (
	unlimited = "policy: p\ndefault: allow\n"
	limited   = unlimited + `limits: [{id: texts, tools: [sms, refund], per: agent.key_id, max: 2}]
idempotency: [{id: once, tools: [pay, refund], key: args.order}]
rules:
  - {id: refunds, tools: [refund], decision: ask}
  - {id: tainted, tools: [mail], when: session.tainted, decision: deny}
  - {id: strangers, tools: [post], when: '"new_destination" in findings', decision: ask}
  - {id: stubborn, tools: [read], when: session.calls.denied > 1, decision: deny}
`
	// edited is another version, which decides the same.
	edited = limited + "  - {id: idle, tools: [unused], decision: deny}\n"
)

// A history is a Guardian whose store is replayed.
type history struct {
	*guardiantest.Guardian
	t   *testing.T
	dir keyring.Dir
}

func start(t *testing.T, at store.Location, policy string, changes ...func(*guardian.Config)) history {
	return history{guardiantest.Start(t, at, policy, changes...), t, keyring.Dir(at.Dir)}
}

func (h history) replay(policy string, which store.Selection) *replay.Report {
	h.t.Helper()
	keys, _ := h.dir.Keys(nil)
	trial := replay.Trial{
		Store: h.Store, Selection: which, Policy: guardiantest.Policy(h.t, policy), Keys: keys, Progress: func(int64) {},
	}
	report, err := trial.Run(h.t.Context())
	if err != nil {
		h.t.Fatal(err)
	}
	return report
}

// want replays, and checks the counts of flips, unchanged steps and steps that cannot be replayed.
func (h history) want(policy string, which store.Selection, flipped, unchanged, unreplayable int) {
	h.t.Helper()
	r := h.replay(policy, which)
	if r.Flipped != flipped || r.Unchanged != unchanged || r.Unreplayable != unreplayable {
		h.t.Errorf("want %d flips, %d unchanged and %d that cannot be replayed, got %+v", flipped, unchanged, unreplayable, r)
	}
}

func (h history) prune(which store.Selection) {
	if _, err := h.Store.Erase(h.t.Context(), which, func(int64) {}); err != nil {
		h.t.Fatal(err)
	}
}

// now returns a time after every record so far, and before the next.
func now() time.Time {
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	return time.Now()
}

func result(s *guardiantest.Session, tool string, call *guardiantest.Answer, status, text string) {
	s.Step(acs.ToolCallResult, fmt.Sprintf(
		`{"tool": {"name": %q}, "request_id_ref": %q, "exit_status": %q, "outputs": [{"value": %q}]}`,
		tool, call.RequestID, status, text))
}

func TestWhatWasSpentBeforeTheSelectionStillCounts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		h := start(t, at, limited)
		early := h.Open()
		early.Call("sms", `{}`).Want(acs.Allow)
		early.Call("sms", `{}`).Want(acs.Allow)
		early.Call("pay", `{"order": 1}`).Want(acs.Allow)
		early.Call("get", `{"url": "https://a.example"}`).Want(acs.Allow)
		since, late := now(), h.Open()
		late.Call("sms", `{}`).Want(acs.Deny)
		late.Call("pay", `{"order": 1}`).Want(acs.Deny)
		late.Call("post", `{"url": "https://a.example"}`).Want(acs.Allow)

		for _, which := range []store.Selection{{Since: since}, {Session: late.ID}} {
			h.want(edited, which, 0, 3, 0)
			h.want(strings.Replace(limited, "texts", "renamed", 1), which, 0, 3, 0)
			h.want(strings.Replace(limited, "max: 2", "max: 3", 1), which, 1, 2, 0)
		}
		h.prune(store.Selection{Session: early.ID})
		h.want(limited, store.Selection{}, 0, 3, 4)
		h.want(edited, store.Selection{Since: since}, 0, 0, 3)
		// What does not depend on the erased steps still flips.
		late.Call("unused", `{}`).Want(acs.Allow)
		h.want(edited, store.Selection{Since: since}, 1, 0, 3)
	})
}

func TestCallsFromBeforeALimitWasEnforcedDoNotSpendIt(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	observing := func(c *guardian.Config) { c.Observe = true }
	for _, h := range []history{start(t, at, unlimited), start(t, at, limited, observing)} {
		for range 3 {
			h.Open().Call("sms", `{}`).Want(acs.Allow)
		}
	}
	since, h := now(), start(t, at, limited)
	h.Open().Call("sms", `{}`).Want(acs.Allow)
	h.want(edited, store.Selection{Since: since}, 0, 1, 0)
	h.want(limited, store.Selection{Until: since}, 4, 2, 0)
}

func TestWhatWasOnlyObservedFlips(t *testing.T) {
	t.Parallel()
	h := start(t, guardiantest.SQLite(t), limited, func(c *guardian.Config) { c.Observe = true })
	h.Open().Call("login", `{"password": "FAKE-9931"}`).Want(acs.Allow)
	h.Open().Call("refund", `{"order": 1}`).Want(acs.Allow)
	for range 2 {
		h.Open().Call("pay", `{"order": 2}`).Want(acs.Allow)
	}
	h.want(limited, store.Selection{}, 2, 1, 1)
}

// TestAnUnchangedPolicyNeverFlips replays random histories with masked and erased payloads.
func TestAnUnchangedPolicyNeverFlips(t *testing.T) {
	t.Parallel()
	orders := []string{`1`, `2`, `"4111111111111111"`, `"DE89370400440532013000"`, `3, "password": "FAKE-9931"`}
	tools := []string{"sms", "pay", "refund", "mail", "post", "get", "read"}
	for _, seed := range []uint64{1, 4} {
		random := rand.New(rand.NewPCG(seed, 0))
		h := start(t, guardiantest.SQLite(t), limited)
		local := h.AddKey(keyring.Key{ID: "local", Ask: keyring.AskLocal})
		sessions := []*guardiantest.Session{h.Open(), h.Open(), guardiantest.NewSession(t, local, h.Raw).Open()}
		var times []time.Time
		for range 30 {
			s, tool := sessions[random.IntN(len(sessions))], tools[random.IntN(len(tools))]
			call := s.Call(tool, fmt.Sprintf(`{"url": "https://%d.example", "order": %s}`, random.IntN(3), orders[random.IntN(len(orders))]))
			switch random.IntN(6) {
			case 0:
				result(s, tool, call, "success", "a page")
			case 1:
				result(s, tool, call, "blocked", "")
			case 2:
				result(s, tool, call, "invalid", "a page that is lost")
			case 3:
				s.Step(acs.TurnEnd, `{"turn_id": "t", "outcome": "completed"}`)
			}
			times = append(times, now())
		}
		for _, erased := range []store.Selection{{Session: "none"}, {Until: times[8]}, {Session: sessions[2].ID}} {
			h.prune(erased)
			for _, which := range []store.Selection{{}, {Since: times[15]}, {Session: sessions[0].ID}} {
				if r := h.replay(limited, which); r.Flipped > 0 || r.Unchanged == 0 {
					t.Errorf("seed %d, %+v erased, %+v selected: %+v", seed, erased, which, r)
				}
			}
			if r := h.replay(edited, store.Selection{}); r.Flipped > 0 {
				t.Errorf("seed %d, %+v erased, edited: %+v", seed, erased, r)
			}
		}
	}
}

func TestLostResultsAndDeclinedAsksAreReplayed(t *testing.T) {
	t.Parallel()
	h := start(t, guardiantest.SQLite(t), limited)
	s := h.Open()
	result(s, "get", s.Call("get", `{}`).Want(acs.Allow), "invalid", "a page")
	s.Call("mail", `{}`).Want(acs.Deny, "tainted")

	s = guardiantest.NewSession(t, h.AddKey(keyring.Key{ID: "local", Ask: keyring.AskLocal}), h.Raw).Open()
	for range 3 {
		s.Call("refund", `{"order": 1}`).Want(acs.Ask)
		s.Step(acs.TurnEnd, `{"turn_id": "t", "outcome": "completed"}`).Want(acs.Allow)
	}
	h.want(edited, store.Selection{}, 0, 8, 0)
}
