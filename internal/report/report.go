// Package report is the read side that the console, the admin API and the verbs
// share: lists of what waits for a person, and the errors that a person may see.
package report

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

// A Reader reads things as they stand now.
type Reader struct {
	Store    *store.Store
	Guardian *guardian.Guardian
}

// A Query selects one page of a list.
type Query struct {
	store.Page
	State   string // "" stands for every state
	Session string // only approvals are filtered by it
}

// A List is one page of items.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"` // the cursor of the next page; "" after the last
}

// A Lister is a method of [Reader] that reads one page of a list.
type Lister[T any] func(context.Context, Query) (*List[T], error)

// plusOne returns q's page with one more item, which shows whether another page follows.
func (q Query) plusOne() store.Page { return store.Page{After: q.After, Limit: q.Limit + 1} }

// newList makes a page of the items that were read with [Query.plusOne].
func newList[T any](q Query, items []T, cursor func(T) string) *List[T] {
	if len(items) <= q.Limit {
		return &List[T]{Items: items}
	}
	return &List[T]{items[:q.Limit], cursor(items[q.Limit-1])}
}

func parseState[T ~string](state string, known []T) (T, error) {
	if state != "" && !slices.Contains(known, T(state)) {
		return "", Invalid("there is no state %.40q; %s", state, yamlfile.Suggest(state, known))
	}
	return T(state), nil
}

// An Approval is one approval, with what its grant added to the session's Intent.
type Approval struct {
	store.Approval
	Extension *operator.Extension `json:"intent_extension,omitzero"`
}

// Approval returns one approval with the params of its call.
func (r Reader) Approval(ctx context.Context, id string) (*Approval, error) {
	found, err := r.Store.Approval(ctx, id, time.Now())
	if found == nil || err != nil {
		return nil, cmp.Or(err, NotFound("there is no approval %q; see `guardian approvals list`", id))
	}
	extension, err := r.Guardian.ExtensionOf(ctx, found)
	return &Approval{*found, extension}, err
}

// Approvals lists approvals, the newest first.
func (r Reader) Approvals(ctx context.Context, q Query) (*List[store.Approval], error) {
	state, err := parseState(q.State, store.ApprovalStates)
	if err != nil {
		return nil, err
	}
	if q.After != "" {
		last, err := r.Store.Browser.ApprovalsByID(ctx, []string{q.After}, time.Now())
		if len(last) == 0 {
			return nil, cmp.Or(err, store.ErrCursor)
		}
	}
	found, err := r.Store.Browser.Approvals(ctx, state, q.Session, q.plusOne(), time.Now())
	// An id that was pasted with white space around it still finds its session.
	trimmed := strings.TrimSpace(q.Session)
	if found == nil && err == nil && trimmed != q.Session && trimmed != "" {
		found, err = r.Store.Browser.Approvals(ctx, state, trimmed, q.plusOne(), time.Now())
	}
	return newList(q, found, func(a store.Approval) string { return a.ID }), err
}

// A Pin is a pin with what approvers have said of it, the latest first.
type Pin struct {
	store.Pin
	Answers []operator.PinAnswer `json:"answers,omitempty"`
}

// Pin returns one pin.
func (r Reader) Pin(ctx context.Context, id string) (*Pin, error) {
	found, err := r.Store.PinsByID(ctx, id)
	if len(found) == 0 {
		return nil, cmp.Or(err, NotFound("there is no pin %q; see `guardian pins list`", id))
	}
	answers, err := r.Guardian.PinAnswers(ctx)
	return &Pin{found[id], answers[id]}, err
}

// Pins lists pins.
func (r Reader) Pins(ctx context.Context, q Query) (*List[Pin], error) {
	state, err := parseState(q.State, append([]store.PinState{store.Held}, store.PinStates...))
	if err != nil {
		return nil, err
	}
	if q.After != "" {
		last, err := r.Store.PinsByID(ctx, q.After)
		if len(last) == 0 {
			return nil, cmp.Or(err, store.ErrCursor)
		}
	}
	found, err := r.Store.Browser.Pins(ctx, state, q.plusOne())
	if err != nil {
		return nil, err
	}
	answers, err := r.Guardian.PinAnswers(ctx)
	var pins []Pin
	for _, p := range found {
		pins = append(pins, Pin{p, answers[p.ID]})
	}
	return newList(q, pins, func(p Pin) string { return p.ID }), err
}

// A Budget is what one bucket has used of a limit.
type Budget struct {
	store.Budget
	WindowSeconds float64 `json:"window_seconds,omitzero"`
}

// Percent returns how much of b is used, rounded down, and at most 100.
func (b Budget) Percent() int {
	if b.Used.Cmp(b.Max.Rat) >= 0 {
		return 100
	}
	share, _ := new(big.Rat).Quo(b.Used.Rat, b.Max.Rat).Float64()
	return min(int(share*100), 99)
}

// Budgets lists budgets.
func (r Reader) Budgets(ctx context.Context, q Query) (*List[Budget], error) {
	found, err := r.Store.Browser.Budgets(ctx, q.plusOne(), time.Now())
	var budgets []Budget
	for _, b := range found {
		budgets = append(budgets, Budget{b, b.Window.Seconds()})
	}
	return newList(q, budgets, func(b Budget) string { return b.Name }), err
}

// Reservations lists the idempotency keys that calls hold or have held.
func (r Reader) Reservations(ctx context.Context, q Query) (*List[store.Reservation], error) {
	state, err := parseState(q.State, store.ReservationStates)
	if err != nil {
		return nil, err
	}
	found, err := r.Store.Browser.Reservations(ctx, state, q.plusOne(), time.Now())
	return newList(q, found, func(r store.Reservation) string { return r.Name }), err
}
