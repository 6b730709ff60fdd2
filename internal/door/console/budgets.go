package console

import (
	"math/big"

	"github.com/guardian/guardian/internal/store"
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
