package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/worddiff"
)

const pinsPage = 25

type pinList struct {
	State store.PinState
	Pins  []pin
	Next  string
}

// A pin is what an approver reviews, with what approvers have said of it before.
type pin struct {
	store.Pin
	form
	Answers []guardian.PinAnswer

	// Answered is set on the page that follows an answer. That page has no button,
	// so the rest of the gesture cannot approve a definition that has just arrived.
	Answered bool
	TooLate  bool // The answer was refused.
}

// Lines returns the diff, with the words that changed marked.
func (p pin) Lines() []worddiff.Line { return worddiff.Mark(p.Diff()) }

func (c *console) pins(v *visit) (view, error) {
	list := pinList{State: cmp.Or(store.PinState(v.FormValue("state")), store.Held)}
	if list.State != store.Held && !slices.Contains(store.PinStates, list.State) {
		return view{}, invalid("The state must be held or one of %v.", store.PinStates)
	}
	read := func(p store.Page) ([]store.Pin, error) { return c.store.Pins(v.Context(), list.State, p) }
	found, next, err := paged(v.FormValue("after"), pinsPage, func(p store.Pin) string { return p.ID }, read)
	if err != nil {
		return view{}, err
	}
	answers, err := c.guardian.PinAnswers(v.Context())
	for _, p := range found {
		list.Pins = append(list.Pins, pin{Pin: p, form: v.form(), Answers: answers[p.ID]})
	}
	list.Next = v.continued(next)
	return view{template: "pins", Title: "Pins", Section: "pins", Data: list}, err
}

func (c *console) pin(v *visit) (view, error) { return c.showPin(v, false) }

func (c *console) showPin(v *visit, tooLate bool) (view, error) {
	id := v.PathValue("id")
	pins, err := c.store.PinsByID(v.Context(), id)
	if len(pins) == 0 {
		return view{}, cmp.Or(err, missing("There is no such pin."))
	}
	answers, err := c.guardian.PinAnswers(v.Context())
	p := pin{Pin: pins[id], form: v.form(), Answers: answers[id], Answered: tooLate || v.Form.Has("answered"), TooLate: tooLate}
	shown := view{template: "pin", Title: "Pin", Section: "pins", Data: p}
	if tooLate {
		shown.status = http.StatusConflict
	}
	return shown, err
}

func (c *console) approvePin(v *visit) (view, error) {
	p, err := c.guardian.ApprovePin(v.Context(), v.PathValue("id"), v.text("digest"), v.text("seen"), v.holder.Name, v.text("reason"))
	if errors.Is(err, guardian.ErrSettled) {
		return c.showPin(v, true)
	} else if err != nil {
		return view{}, err
	}
	return view{redirect: "/pins/" + url.PathEscape(p.ID) + "?answered"}, nil
}
