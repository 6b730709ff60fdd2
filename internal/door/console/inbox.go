package console

import (
	"slices"

	"github.com/guardian/guardian/internal/store"
)

const (
	inboxPage = 10
	// inboxBytes is the size of the largest request that the inbox shows. A larger
	// one is answered on its own page, so that none is approved from a part.
	inboxBytes = 32 << 10
	// maxShown is how many asks an inbox gathers while it stays open.
	maxShown = 50
)

type inbox struct {
	Asks  []ask            // those that the browser does not have yet
	Shown []store.Approval // those that it has, as they stand now
	Empty bool             // Nothing is pending, on any page.
	Full  bool             // Some were left out because of maxShown.
	Later bool             // This is not the first page.
	Next  string
}

// inbox lists the pending asks. To bring an open page up to date, static/inbox.js
// loads it again with a parameter "shown" for each ask that the page has.
func (c *console) inbox(v *visit) (view, error) {
	shown := v.Form["shown"]
	if len(shown) > maxShown {
		return view{}, invalid("The parameter shown may name at most %d asks.", maxShown)
	}
	pending, next, err := c.listApprovals(v, store.Pending, inboxPage)
	if err != nil {
		return view{}, err
	}
	box := inbox{Empty: len(pending) == 0, Later: v.FormValue("after") != "", Next: next}
	box.Shown, err = c.store.ApprovalsByID(v.Context(), shown, v.now)
	if err != nil {
		return view{}, err
	}
	pending = slices.DeleteFunc(pending, func(a store.Approval) bool { return slices.Contains(shown, a.ID) })
	if room := maxShown - len(shown); len(pending) > room {
		pending, box.Full = pending[:room], true
	}
	t := c.tracer(v)
	for _, p := range pending {
		a, err := c.ask(v, t, p.ID, false)
		if err != nil {
			return view{}, err
		}
		box.Asks = append(box.Asks, a)
	}
	return view{template: "inbox", Title: "Inbox", Section: "inbox", Refresh: box.Empty, Data: box}, nil
}
