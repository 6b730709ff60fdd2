//go:build unix

package guardian_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// reservationID returns the id that a list gives for the key that a call holds.
func reservationID(t *testing.T, g *guardiantest.Guardian, call *guardiantest.Answer) string {
	t.Helper()
	held, err := g.Store.Reservation(t.Context(), g.Receipt(call).IdempotencyKeys[0], time.Now())
	if held == nil {
		t.Fatalf("the call holds no key: %v", err)
	}
	return held.ID
}

func TestAnAnswerAboutOneCallNeverSettlesTheNext(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g := guardiantest.Start(t, at, spendingPolicy)
		const order = `{"order": 1}`
		s := g.Open()
		for _, sender := range []*guardiantest.Session{s, s, g.Open()} {
			call := sender.Call("order", order).Want(acs.Allow)
			id := reservationID(t, g, call)
			if _, err := g.Reconcile(t.Context(), id, "ann", false, ""); err != nil {
				t.Fatal(err)
			}
			newer := s.Call("order", order).Want(acs.Allow)
			for _, stale := range []string{id, store.ReservationName(id)} {
				for _, happened := range []bool{false, true} {
					_, err := g.Reconcile(t.Context(), stale, "bob", happened, "")
					if !errors.Is(err, operator.ErrSettled) {
						t.Fatalf("answering %s: %v", stale, err)
					}
				}
			}
			denial := s.Call("order", order).Want(acs.Deny, "idempotency_duplicate")
			equal(t, "the id in a denial", denial.PolicyData.Get("idempotency", "id").Text(), reservationID(t, g, newer))
			resultOf(s, "order", newer, "blocked")
		}
	})
}

func TestAReasonIsKeptWholeOrRefused(t *testing.T) {
	g := start(t, spendingPolicy)
	s := g.Open()
	id := reservationID(t, g, s.Call("order", `{"order": 1}`))
	reason := strings.Repeat("长", 2000) + " The end."
	if _, err := g.Reconcile(t.Context(), id, "ann", true, reason+reason); !errors.Is(err, operator.ErrInvalid) {
		t.Errorf("a reason past the limit: %v", err)
	}
	if _, err := g.Reconcile(t.Context(), id, "ann", true, reason); err != nil {
		t.Fatal(err)
	}
	last, err := g.Store.Browser.Preceding(t.Context(), s.ID, store.Newest, 1)
	if err != nil || last[0].Reasoning != reason {
		t.Errorf("the record has %+v, %v", last, err)
	}
}
