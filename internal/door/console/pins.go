package console

import (
	"cmp"
	"net/url"

	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/worddiff"
)

const pinsPage = 25

// A pin is what an approver reviews.
type pin struct {
	*report.Pin
	form
	// Answered is set on the page that follows an answer. That page has no button,
	// so the rest of the gesture cannot approve a definition that has just arrived.
	Answered bool
}

// Lines returns the diff, with the words that changed marked.
func (p pin) Lines() []worddiff.Line { return worddiff.Mark(p.Diff()) }

func (c *console) pins(r *request) (view, error) {
	state := cmp.Or(r.FormValue("state"), string(store.Held))
	list, err := readPage(r, c.Pins, state, pinsPage)
	if err != nil {
		return view{}, err
	}
	data := struct {
		State, Next string
		Pins        []pin
	}{State: state, Next: list.Next}
	for _, p := range list.Items {
		data.Pins = append(data.Pins, pin{Pin: &p, form: r.form})
	}
	return view{template: "pins", Title: "Pins", Section: "pins", Data: data}, nil
}

func (c *console) pin(r *request) (view, error) {
	found, err := c.Pin(r.Context(), r.PathValue("id"))
	p := pin{Pin: found, form: r.form, Answered: r.form.Refusal != "" || r.Form.Has("answered")}
	return view{template: "pin", Title: "Pin", Section: "pins", Data: p}, err
}

func (c *console) approvePin(r *request) (view, error) {
	id, digest, seen := r.PathValue("id"), r.text("digest"), r.text("seen")
	_, err := c.Guardian.ApprovePin(r.Context(), id, digest, seen, r.holder.Name, r.text("reason"))
	return view{redirect: "/pins/" + url.PathEscape(id) + "?answered"}, err
}
