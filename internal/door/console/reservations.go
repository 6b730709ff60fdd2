package console

import (
	"errors"
	"net/http"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/auditchain"
)

const uncertainPage = 50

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
	list, err := c.listUncertain(v, uncertainPage)
	return view{template: "reservations", Title: "Uncertain calls", Section: "reservations", Data: list}, err
}

func (c *console) reconcile(v *visit) (view, error) {
	happened := v.PostForm.Get("happened")
	if happened != "yes" && happened != "no" {
		return view{}, invalid("Say whether the call happened: yes or no.")
	}
	settled, err := c.guardian.Reconcile(v.Context(), v.PathValue("id"), v.holder.Name, happened == "yes", v.text("reason"))
	if errors.Is(err, guardian.ErrSettled) {
		return view{template: "settled", status: http.StatusConflict, Title: "Too late", Section: "reservations", Data: err.Error()}, nil
	} else if err != nil {
		return view{}, err
	}
	// Not to the list, where a second click could land on the next call's button.
	latest, err := c.store.Preceding(v.Context(), settled.SessionID, store.Newest, timelinePage)
	for _, b := range latest {
		if b.Kind == auditchain.KindReconciliation && b.CallID == settled.RequestID {
			return view{redirect: sessionURL(b.SessionID, b.Seq)}, nil
		}
	}
	return view{redirect: sessionURL(settled.SessionID, 0)}, err
}
