//go:build unix

package guardian_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/redact"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

var spendingPolicy = rules(`
  - {id: never, when: has(args.bad), decision: deny}
  - {id: check, when: has(args.odd), decision: ask}
  - {id: cap, when: has(args.cap), decision: modify, set: {amount: args.cap}}
limits:
  - {id: spend, tools: [pay], per: agent.id, amount: args.amount, max: 0.3, window: 1d}
  - {id: texts, tools: [sms, pay], per: session.id, max: 3}
idempotency:
  - {id: once, tools: [order, pay], when: has(args.order), key: args.order}
`)

// age lets time pass for the charges in a store. Postgres goes by its own clock.
func age(t *testing.T, at store.Location, c *clock, by time.Duration) {
	c.move(by)
	if at.URL != "" {
		storetest.Exec(t, storetest.SQL(t, at), `UPDATE charges SET expires_at = expires_at - $1 * interval '1 second'`, by.Seconds())
	}
}

func TestAChargeLastsAsLongAsThePolicyThatMadeItSaid(t *testing.T) {
	limit := func(window string) string { return rules(" []\nlimits: [{id: texts, max: 2, window: " + window + "}]") }
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var c clock
		long, short := guardiantest.Start(t, at, limit("1d"), c.drives), guardiantest.Start(t, at, limit("1m"), c.drives)
		long.Open().Call("sms", `{}`).Want(acs.Allow)
		age(t, at, &c, time.Hour)
		short.Open().Call("sms", `{}`).Want(acs.Allow)
		long.Open().Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
		short.Open().Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")

		age(t, at, &c, time.Hour)
		long.Open().Call("sms", `{}`).Want(acs.Allow)
		long.Open().Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
		if at.URL != "" {
			c.move(48 * time.Hour) // only the replica's clock
			long.Open().Call("sms", `{}`).Want(acs.Deny, "limit_exceeded")
		}
	})
}

func TestArithmeticInAnAmountAddsNoError(t *testing.T) {
	g := start(t, rules(" []\nlimits: [{id: spend, amount: args.price * 3.0, max: 0.3}]"))
	equal(t, "the charge", g.Receipt(g.Open().Call("buy", `{"price": 0.1}`).Want(acs.Allow)).Charges[0].Amount, "0.3")
}

func TestLimitsAreExactAndSlide(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var c clock
		g := guardiantest.Start(t, at, spendingPolicy, c.drives)
		pay := func(arguments string) *guardiantest.Answer { return g.Open().Call("pay", arguments) }
		for _, amount := range []string{`-0.1`, `"-1"`, `"lots"`, `"1e-9"`, `null`, `true`, `[0]`} {
			pay(`{"amount": `+amount+`}`).Want(acs.Deny, "rule_error")
		}
		pay(`{}`).Want(acs.Deny, "rule_error")
		pay(`{"amount": 1e300}`).Want(acs.Deny, "spend", "limit_exceeded")
		pay(`{"amount": 0.3, "bad": 1}`).Want(acs.Deny, "never")
		pay(`{"amount": 0.3, "odd": 1}`).Want(acs.Ask)

		pay(`{"amount": 0.1}`).Want(acs.Allow) // in doubles, 0.1 + 0.2 is over 0.3
		age(t, at, &c, 12*time.Hour)
		equal(t, "the charge", g.Receipt(pay(`{"amount": 5, "cap": "0.20"}`).Want(acs.Modify)).Charges[0].Amount, "0.2")
		pay(`{"amount": 1e-30}`).Want(acs.Deny, "spend")
		pay(`{"amount": 0.1, "odd": 1}`).Want(acs.Deny, "spend")
		other := g.Session()
		other.AgentID = "other"
		other.Open().Call("pay", `{"amount": 0.3}`).Want(acs.Allow)

		age(t, at, &c, 12*time.Hour)
		pay(`{"amount": 0.11}`).Want(acs.Deny, "spend")
		pay(`{"amount": 0.1}`).Want(acs.Allow)
		pay(`{"amount": 0.1}`).Want(acs.Deny, "spend")
		g.Verify()
	})
}

func TestACallTakesAllItsLimitsOrNone(t *testing.T) {
	g := start(t, spendingPolicy)
	parent := g.Open()
	parent.Call("pay", `{"amount": 1, "order": 1}`).Want(acs.Deny, "spend")
	child, _ := spawn(g, parent, `{}`)
	grandchild, _ := spawn(g, child, `{}`)
	for _, s := range []*guardiantest.Session{parent, child, grandchild} {
		s.Call("sms", `{}`).Want(acs.Allow)
	}
	child.Call("pay", `{"amount": 0.3, "order": 1}`).Want(acs.Deny, "texts")
	g.Open().Call("pay", `{"amount": 0.3, "order": 1}`).Want(acs.Allow)
}

func TestAShadowRuleWouldNotHaveLiftedALimit(t *testing.T) {
	g := start(t, rules(" [{id: trial, decision: ask, mode: shadow}]\nlimits: [{id: one, max: 1}]"))
	s := g.Open()
	equal(t, "within the limit", g.Receipt(s.Call("x", `{}`).Want(acs.Allow)).ShadowDecision, acs.Ask)
	equal(t, "over it", g.Receipt(s.Call("x", `{}`).Want(acs.Deny)).ShadowDecision, "")
}

func TestObservingMakesNoClaims(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	observer := guardiantest.Start(t, at, spendingPolicy, func(c *guardian.Config) { c.Observe = true })
	for range 2 {
		equal(t, "an approval", approvalOf(observer.Open().Call("pay", `{"amount": 0.3, "order": 1, "odd": 1}`).Want(acs.Allow)), "")
	}
	guardiantest.Start(t, at, spendingPolicy).Open().Call("pay", `{"amount": 0.3, "order": 1}`).Want(acs.Allow)
}

func TestAKeyAllowsOneCall(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var c clock
		g := guardiantest.Start(t, at, spendingPolicy, c.drives)
		s := g.Open()
		for status, want := range map[string]string{"success": "confirmed", "failure": "uncertain", "timeout": "uncertain", "": "uncertain", "blocked": ""} {
			call := `{"order": "for ` + status + `"}`
			first := s.Call("order", call).Want(acs.Allow)
			second := g.Open().Call("order", call).Want(acs.Deny, "once", "idempotency_duplicate")
			if !strings.Contains(second.Reasoning, first.RequestID) || second.PolicyData.Get("idempotency", "state").Text() != "reserved" {
				t.Errorf("%s %s", second.Reasoning, second.PolicyData)
			}
			if c.move(time.Hour); status != "" {
				resultOf(s, "order", first, status)
				resultOf(s, "order", first, "blocked") // only the first result counts
			}
			equal(t, "after "+status, s.Call("order", call).PolicyData.Get("idempotency", "state").Text(), want)
		}
		s.Call("order", `{"order": 7}`).Want(acs.Allow)
		s.Call("order", `{"order": "7"}`).Want(acs.Deny, "idempotency_conflict")
		s.Call("order", `{"order": ["a", {"n": 7}]}`).Want(acs.Allow)
		s.Call("order", `{"order": ["a", {"n": "7"}]}`).Want(acs.Deny, "idempotency_conflict")
		s.Call("order", `{"order": null}`).Want(acs.Deny, "rule_error")
	})
}

func TestAnUncertainCallStaysChargedUntilReconciled(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, spendingPolicy)
		const call = `{"amount": 0.3, "order": "o1"}`
		for _, happened := range []bool{false, true} {
			s := g.Open()
			first := s.Call("pay", call).Want(acs.Allow)
			resultOf(s, "pay", first, "timeout")
			s.Call("pay", `{"amount": 0.1}`).Want(acs.Deny, "spend")
			id := reservationID(t, g, first)
			if _, err := g.Reconcile(t.Context(), id, "ann", happened, "asked the bank"); err != nil {
				t.Fatal(err)
			}
			if _, err := g.Reconcile(t.Context(), id, "ann", false, ""); !errors.Is(err, operator.ErrSettled) {
				t.Errorf("a second time: %v", err)
			}
		}
		g.Open().Call("pay", call).Want(acs.Deny, "idempotency_duplicate")
		g.Open().Call("pay", `{"amount": 0.1}`).Want(acs.Deny, "spend")
		g.Verify()
	})
}

func TestALateSuccessTakesBackAReleasedKey(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, spendingPolicy)
		s := g.Open()
		call := s.Call("order", `{"order": 1}`)
		if _, err := g.Reconcile(t.Context(), reservationID(t, g, call), "ann", false, ""); err != nil {
			t.Fatal(err)
		}
		resultOf(s, "order", call, "success")
		s.Call("order", `{"order": 1}`).Want(acs.Deny, "idempotency_duplicate")
	})
}

func TestAResultSettlesItsKeyWhateverThePolicyHasBecome(t *testing.T) {
	g := start(t, spendingPolicy)
	s := g.Open()
	call := s.Call("order", `{"order": 1}`).Want(acs.Allow)
	use := func(policy string) {
		if err := g.SetPolicy(t.Context(), guardiantest.Policy(t, policy)); err != nil {
			t.Fatal(err)
		}
	}
	use(guardiantest.AllowAll)
	resultOf(s, "order", call, "blocked")
	use(spendingPolicy)
	s.Call("order", `{"order": 1}`).Want(acs.Allow)
}

func TestTheResultOfAnotherToolFreesNoKey(t *testing.T) {
	s := start(t, spendingPolicy).Open()
	call := s.Call("order", `{"order": 1}`).Want(acs.Allow)
	resultOf(s, "ls", call, "blocked")
	s.Call("order", `{"order": 1}`).Want(acs.Deny, "idempotency_duplicate")
	resultOf(s, "order", call, "blocked")
	call = s.Call("order", `{"order": 1}`).Want(acs.Allow)
	resultOf(s, "Order", call, "success")
	resultOf(s, "order", call, "blocked")
	s.Call("order", `{"order": 1}`).Want(acs.Deny, "idempotency_duplicate")
}

// Go's own quoting escapes a character until Unicode assigns it, so it would rename a stored key.
func TestAKeyOfSeveralPartsIsSpeltAsJSON(t *testing.T) {
	g := start(t, spendingPolicy)
	g.Open().Call("order", `{"order": [{"\u0378": "\u0379"}]}`).Want(acs.Allow)
	held, err := g.Store.Browser.Reservations(t.Context(), "", store.Page{Limit: 1}, time.Now())
	if err != nil || held[0].Label != "[{\"\u0378\":\"\u0379\"}]" {
		t.Errorf("%+v, %v", held, err)
	}
}

func TestAKeyIsShownOnlyWhereThePayloadShowsIt(t *testing.T) {
	mask, _ := redact.ParseMask("order")
	for name, change := range map[string]func(*guardian.Config){
		"kept":     func(*guardian.Config) {},
		"masked":   func(c *guardian.Config) { c.Mask = []redact.Mask{mask} },
		"not kept": func(c *guardian.Config) { c.Retain = redact.RetainNone },
	} {
		g := guardiantest.Start(t, guardiantest.SQLite(t), spendingPolicy, change)
		g.Open().Call("order", `{"order": 4711}`).Want(acs.Allow)
		held, err := g.Store.Browser.Reservations(t.Context(), "", store.Page{Limit: 1}, time.Now())
		if err != nil || (held[0].Label == "4711") != (name == "kept") {
			t.Errorf("%s: %+v, %v", name, held, err)
		}
	}
}

func TestAnUnreadableBudgetIsNotAnEmptyOne(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	s := guardiantest.Start(t, at, spendingPolicy).Open()
	pgtest.Exec(t, at.URL, `ALTER TABLE guardian.charges RENAME TO away`)
	for range 6 { // more than there are transactions, were one left open each time
		s.Call("sms", `{}`).Want(acs.Deny, "not_recorded")
	}
	pgtest.Exec(t, at.URL, `ALTER TABLE guardian.away RENAME TO charges`)
	s.Call("sms", `{}`).Want(acs.Allow)
	pgtest.Exec(t, at.URL, `UPDATE guardian.budgets SET used = 'garbled'`) // this one leaves the transaction usable
	s.Call("sms", `{}`).Want(acs.Deny, "not_recorded")
}
