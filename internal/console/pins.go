package console

import (
	"cmp"
	"slices"

	"github.com/guardian/guardian/internal/store"
)

const pinsPage = 25

type pinList struct {
	form
	State store.PinState
	Pins  []pin
	Next  string
}

type pin struct{ store.Pin }

type diffLine struct{ Text, Tone string }

// Lines returns the diff, with a tone for each line that differs.
func (p pin) Lines() (lines []diffLine) {
	for _, text := range p.Diff() {
		lines = append(lines, diffLine{text, map[byte]string{'+': "yes", '-': "no"}[text[0]]})
	}
	return lines
}

func (c *console) pins(v *visit) (view, error) {
	list := pinList{form: v.form(), State: cmp.Or(store.PinState(v.FormValue("state")), store.Held)}
	if list.State != store.Held && !slices.Contains(store.PinStates, list.State) {
		return view{}, invalid("The state must be held or one of %v.", store.PinStates)
	}
	found, next, err := paged(v.FormValue("after"), pinsPage, func(p store.Pin) string { return p.ID }, func(p store.Page) ([]store.Pin, error) {
		return c.store.Pins(v.Context(), list.State, p)
	})
	for _, p := range found {
		list.Pins = append(list.Pins, pin{p})
	}
	list.Next = v.continued(next)
	return view{template: "pins", Title: "Pins", Section: "pins", Data: list}, err
}

func (c *console) approvePin(v *visit) (view, error) {
	if _, err := c.guardian.ApprovePin(v.Context(), v.PathValue("id"), v.PostForm.Get("digest"), v.holder.Name, v.text("reason")); err != nil {
		return view{}, err
	}
	return view{redirect: "/pins"}, nil
}
