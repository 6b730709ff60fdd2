package console

import (
	"math/big"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

const budgetsPage = 50

type budget struct{ store.Budget }

// Percent is how much of it is used, rounded down, and at most 100.
func (b budget) Percent() int {
	if b.Used.Cmp(b.Max.Rat) >= 0 {
		return 100
	}
	share, _ := new(big.Rat).Quo(b.Used.Rat, b.Max.Rat).Float64()
	return min(int(share*100), 99)
}

type budgetList struct {
	Budgets []budget
	Next    string
}

func (c *console) listBudgets(v *visit, size int) (list budgetList, err error) {
	found, next, err := paged(v.FormValue("after"), size, func(b store.Budget) string { return b.Name }, func(p store.Page) ([]store.Budget, error) {
		return c.store.Budgets(v.Context(), p, v.now)
	})
	for _, b := range found {
		list.Budgets = append(list.Budgets, budget{b})
	}
	list.Next = next
	return list, err
}

func (c *console) budgets(v *visit) (view, error) {
	list, err := c.listBudgets(v, budgetsPage)
	return view{template: "budgets", Title: "Budgets", Section: "overview", Data: list}, err
}

// An uncertain call holds an idempotency key, and may or may not have acted.
type uncertain struct {
	store.Reservation
	Call *auditchain.Receipt
}

type uncertainList struct {
	form
	Calls []uncertain
	Next  string
}

func (c *console) listUncertain(v *visit, size int) (uncertainList, error) {
	found, next, err := paged(v.FormValue("after"), size, func(r store.Reservation) string { return r.Name }, func(p store.Page) ([]store.Reservation, error) {
		return c.store.Reservations(v.Context(), store.Uncertain, p, v.now)
	})
	list := uncertainList{form: v.form(), Calls: make([]uncertain, len(found)), Next: next}
	for i := 0; i < len(found) && err == nil; i++ {
		list.Calls[i].Reservation = found[i]
		list.Calls[i].Call, err = c.store.Find(v.Context(), found[i].SessionID, found[i].RequestID)
	}
	return list, err
}

func (c *console) reservations(v *visit) (view, error) {
	list, err := c.listUncertain(v, budgetsPage)
	return view{template: "reservations", Title: "Uncertain calls", Section: "overview", Data: list}, err
}

func (c *console) reconcile(v *visit) (view, error) {
	happened := v.PostForm.Get("happened")
	if happened != "yes" && happened != "no" {
		return view{}, invalid("Say whether the call happened: yes or no.")
	}
	settled, err := c.guardian.Reconcile(v.Context(), v.PathValue("id"), v.holder.Name, happened == "yes", v.text("reason"))
	if err != nil {
		return view{}, err
	}
	s, err := c.store.Session(v.Context(), settled.SessionID)
	if s == nil {
		return view{redirect: "/reservations"}, err
	}
	return view{redirect: sessionURL(s.ID, s.Records)}, nil
}
