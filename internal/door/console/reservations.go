package console

import (
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

// An uncertainCall holds an idempotency key, and may or may not have acted.
type uncertainCall struct {
	store.Reservation
	Call *auditchain.Receipt
}

type uncertainList struct {
	form
	Calls []uncertainCall
	Next  string
}

func (c *console) listUncertain(r *request, size int) (*uncertainList, error) {
	found, err := readPage(r, c.Reservations, string(store.Uncertain), size)
	if err != nil {
		return nil, err
	}
	list := &uncertainList{form: r.form, Next: found.Next}
	for _, held := range found.Items {
		call, err := c.Store.Find(r.Context(), held.SessionID, held.RequestID)
		if err != nil {
			return nil, err
		}
		list.Calls = append(list.Calls, uncertainCall{held, call})
	}
	return list, nil
}

func (c *console) reservations(r *request) (view, error) {
	list, err := c.listUncertain(r, pageSize)
	return view{template: "reservations", Title: "Uncertain calls", Section: "reservations", Data: list}, err
}

// reconcile leads to the record of the answer, in its session.
func (c *console) reconcile(r *request) (view, error) {
	happened, reason := r.text("happened"), r.text("reason")
	if happened != "yes" && happened != "no" {
		return view{}, report.Invalid("Say whether the call happened: yes or no.")
	}
	call, err := c.Guardian.Reconcile(r.Context(), r.PathValue("id"), r.holder.Name, happened == "yes", reason)
	if err != nil {
		return view{}, err
	}
	// The answer is recorded, so a failure here only leads to the session's first page.
	latest, _ := c.Store.Browser.Preceding(r.Context(), call.SessionID, store.Newest, pageSize)
	for _, b := range latest {
		if b.Kind == auditchain.KindReconciliation && b.CallID == call.RequestID {
			return view{redirect: sessionURL(b.SessionID, b.Seq)}, nil
		}
	}
	return view{redirect: sessionURL(call.SessionID, 0)}, nil
}

func alreadyReconciled(r *request) (view, error) {
	return view{template: "settled", Title: "Too late", Section: "reservations", Data: r.form.Refusal}, nil
}
