package transport

import (
	"context"
	"errors"
	"net/http"

	"github.com/guardian/guardian/internal/admission"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/pkg/acs"
)

// A messageHandler answers the ACS messages that are posted to a Guardian.
type messageHandler struct {
	guardian *guardian.Guardian
	budgets  *budgets
}

func (h *messageHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	status, answer := h.answer(r, &body{r.Body, r.ContentLength, control.SetReadDeadline})
	if len(answer) <= admission.SmallMessage {
		writeJSON(w, status, answer)
		return
	}
	// The answer exists already, so it is charged even to a budget that is spent.
	budget := h.budgets.of(len(answer))
	budget.used.Add(int64(len(answer)))
	defer budget.release(len(answer))
	budget.cutOffIfSlow(control.SetWriteDeadline, func() { writeJSON(w, status, answer) })
}

func (h *messageHandler) answer(r *http.Request, from *body) (status int, answer []byte) {
	// This is not the request's context: a client that hangs up must not cut a commit short.
	ctx, cancel := context.WithTimeout(context.Background(), guardian.Deadline)
	defer cancel()

	limit := h.guardian.MaxBytes()
	if r.ContentLength > int64(limit) {
		return h.refuse(ctx, from, new(excerpt), errTooLarge)
	}
	size := int(r.ContentLength)
	if size < 0 {
		size = limit + 1 // enough to see that it is too large
	}
	budget := h.budgets.of(size)
	message, reserved, err := from.read(r.Context(), size, budget)
	if err == nil && len(message) > limit {
		err = errTooLarge
	}
	if err != nil {
		seen := new(excerpt)
		_, _ = seen.Write(message) // it cannot fail
		budget.release(reserved)
		return h.refuse(ctx, from, seen, err)
	}
	defer budget.release(reserved)

	if c := connOf(r); c != nil {
		defer c.protect()()
	}
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		ctx = guardian.Via(ctx, "https")
	}
	ctx = guardian.Traced(ctx, r.Header.Get("Traceparent"))
	return http.StatusOK, h.guardian.Handle(ctx, message)
}

var errTooLarge = errors.New("too large")

// refuse answers a request of whose body only the part in seen has been read.
func (h *messageHandler) refuse(ctx context.Context, rest *body, seen *excerpt, cause error) (int, []byte) {
	status := http.StatusOK
	refusal := acs.Errorf(acs.CodeInvalidRequest, "body_incomplete",
		"the body came too slowly, or was cut short; send it again")
	switch {
	case errors.Is(cause, errTooLarge):
		rest.drain(seen)
		status, refusal = http.StatusRequestEntityTooLarge, h.guardian.TooLarge()
	case errors.Is(cause, errNoMemory):
		rest.drain(seen)
		refusal = admission.Overloaded()
	}
	return status, h.guardian.Unreadable(ctx, refusal, seen.ends)
}
