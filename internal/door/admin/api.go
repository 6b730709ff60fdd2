package admin

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
)

const timeout = 10 * time.Second

// An api is the JSON routes under /v1/.
type api struct {
	report.Reader
	log *slog.Logger
}

// A handler returns the body of the response to a request.
type handler func(*request) (any, error)

func newAPI(reader report.Reader, log *slog.Logger) http.Handler {
	a := &api{reader, log}
	mux := http.NewServeMux()
	route := func(pattern string, role token.Role, h handler, parameters ...string) {
		mux.Handle(pattern, a.serve(restrict(h, role, parameters)))
	}
	paged := func(pattern string, h handler, filters ...string) {
		route(pattern, token.Auditor, h, append([]string{"after", "limit"}, filters...)...)
	}
	paged("GET /v1/approvals", list(a.Approvals), "state", "session_id")
	paged("GET /v1/budgets", list(a.Budgets))
	paged("GET /v1/pins", list(a.Pins), "state")
	paged("GET /v1/reservations", list(a.Reservations), "state")
	paged("GET /v1/sessions", a.sessions, store.SessionParameters...)
	paged("GET /v1/sessions/{id}/records", a.records)
	route("GET /v1/approvals/{id}", token.Auditor, a.approval)
	route("POST /v1/approvals/{id}/approve", token.Approver, a.answer(true))
	route("POST /v1/approvals/{id}/deny", token.Approver, a.answer(false))
	route("POST /v1/pins/{id}/approve", token.Approver, a.approvePin)
	route("POST /v1/reservations/{id}/reconcile", token.Approver, a.reconcile)
	route("POST /v1/effects", token.Sink, a.effects)
	// This takes a token too, so that nobody without one learns which routes exist.
	mux.Handle("/", a.serve(func(*request) (any, error) {
		return nil, report.NotFound("no route has this method and path; docs/api.md lists them")
	}))
	return http.MaxBytesHandler(mux, maxBody)
}

// serve runs h for the holder of any valid token, and writes its result as JSON.
func (a *api) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		ctx, cancel := context.WithTimeout(httpRequest.Context(), timeout)
		defer cancel()
		r := &request{Request: httpRequest.WithContext(ctx), status: http.StatusOK}
		var body any
		err := a.authenticate(r)
		if err == nil {
			body, err = h(r)
		}
		if err != nil {
			var message string
			r.status, message = a.explain(err)
			body = errorResponse{message}
		}
		write(w, r.status, body)
	}
}

func (a *api) authenticate(r *request) (err error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return report.Errorf(http.StatusUnauthorized,
			"send a token from `guardian tokens add` as Authorization: Bearer TOKEN")
	}
	r.Holder, err = token.Check(r.Context(), a.Store, strings.TrimSpace(text))
	return err
}

// restrict refuses those who lack the role, and any query parameter but those named.
func restrict(h handler, role token.Role, parameters []string) handler {
	return func(r *request) (any, error) {
		if !r.Role.Includes(role) {
			return nil, report.Errorf(http.StatusForbidden, "this needs the role %s, and the token has "+
				"the role %s; make another with `guardian tokens add NAME --role %[1]s`", role, r.Role)
		}
		if err := r.parseQuery(parameters); err != nil {
			return nil, err
		}
		return h(r)
	}
}

type errorResponse struct {
	Error string `json:"error"`
}

// explain returns what the caller is told of an error, and logs one that they may not see.
func (a *api) explain(err error) (status int, message string) {
	if status := report.Status(err); status != 0 {
		return status, err.Error()
	}
	a.log.Error("an admin request failed", "cause", err)
	return http.StatusServiceUnavailable, "the store cannot be reached; try again, and see Guardian's log"
}

func write(w http.ResponseWriter, status int, body any) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	// It fails only if the client has gone.
	_ = json.MarshalWrite(w, body, jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
}
