package console

import (
	"slices"

	"github.com/guardian/guardian/internal/report"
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
func (c *console) inbox(r *request) (view, error) {
	shown := r.Form["shown"]
	if len(shown) > maxShown {
		return view{}, report.Invalid("The parameter shown may name at most %d asks.", maxShown)
	}
	pending, err := readPage(r, c.Approvals, string(store.Pending), inboxPage)
	if err != nil {
		return view{}, err
	}
	box := inbox{Empty: len(pending.Items) == 0, Later: r.FormValue("after") != "", Next: pending.Next}
	t := c.newTracer(r)
	for _, p := range pending.Items {
		if slices.Contains(shown, p.ID) {
			continue
		}
		box.Full = len(shown)+len(box.Asks) == maxShown
		if box.Full {
			break
		}
		a, err := c.readAsk(r, t, p.ID, false)
		if err != nil {
			return view{}, err
		}
		box.Asks = append(box.Asks, a)
	}
	box.Shown, err = c.Store.Browser.ApprovalsByID(r.Context(), shown, r.now)
	return view{template: "inbox", Title: "Inbox", Section: "inbox", Refresh: box.Empty, Data: box}, err
}
