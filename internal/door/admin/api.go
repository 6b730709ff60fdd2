package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

const (
	defaultPage = 100
	maxPage     = 1000
	maxBody     = 128 << 10
	timeout     = 10 * time.Second
)

// An api is the JSON routes under /v1/.
type api struct {
	Config
	mux *http.ServeMux
}

// A call is a request from someone whose token is valid.
type call struct {
	*http.Request
	token.Holder
}

type holderKey struct{}

func newAPI(config Config) *api {
	a := &api{config, http.NewServeMux()}
	paged := func(filters ...string) []string { return append([]string{"after", "limit"}, filters...) }
	a.route("GET /v1/approvals", token.Auditor, a.approvals, paged("state", "session_id")...)
	a.route("GET /v1/approvals/{id}", token.Auditor, a.approval)
	a.route("POST /v1/approvals/{id}/approve", token.Approver, a.answer(true))
	a.route("POST /v1/approvals/{id}/deny", token.Approver, a.answer(false))
	a.route("GET /v1/budgets", token.Auditor, a.budgets, paged()...)
	a.route("GET /v1/pins", token.Auditor, a.pins, paged("state")...)
	a.route("POST /v1/pins/{id}/approve", token.Approver, a.approvePin)
	a.route("POST /v1/effects", token.Sink, a.effects)
	a.route("GET /v1/reservations", token.Auditor, a.reservations, paged("state")...)
	a.route("POST /v1/reservations/{id}/reconcile", token.Approver, a.reconcile)
	a.route("GET /v1/sessions", token.Auditor, a.sessions, paged(store.SessionParameters...)...)
	a.route("GET /v1/sessions/{id}/records", token.Auditor, a.records, paged()...)
	return a
}

// ServeHTTP checks the token first, so that nobody else learns which routes exist.
func (a *api) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		fail(w, problem{http.StatusUnauthorized, "send a token from `guardian tokens add` as Authorization: Bearer TOKEN"})
		return
	}
	holder, err := token.Check(ctx, a.Store, strings.TrimSpace(text))
	if err != nil {
		fail(w, a.explain(err))
		return
	}
	if _, pattern := a.mux.Handler(r); pattern == "" {
		fail(w, problem{http.StatusNotFound, "no route has this method and path; docs/api.md lists them"})
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	a.mux.ServeHTTP(w, r.WithContext(context.WithValue(ctx, holderKey{}, holder)))
}

// route serves as JSON what serve returns, to those who have the role. It refuses
// any query parameter but those named.
func (a *api) route(pattern string, role token.Role, serve func(call) (any, error), parameters ...string) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		holder, _ := r.Context().Value(holderKey{}).(token.Holder)
		if !holder.Role.Includes(role) {
			fail(w, problem{http.StatusForbidden, fmt.Sprintf("this needs the role %s, and the token has the role %s; make another with `guardian tokens add NAME --role %[1]s`", role, holder.Role)})
			return
		}
		if err := checkQuery(r.URL.RawQuery, parameters); err != nil {
			fail(w, a.explain(err))
			return
		}
		body, err := serve(call{r, holder})
		if err != nil {
			fail(w, a.explain(err))
			return
		}
		status := http.StatusOK
		if own, ok := body.(interface{ status() int }); ok {
			status = own.status()
		}
		write(w, status, body)
	})
}

// checkQuery refuses a query of which some part would be ignored. A filter that is
// ignored makes a list look like the answer to another question.
func checkQuery(raw string, known []string) error {
	for pair := range strings.SplitSeq(raw, "&") {
		if _, err := url.ParseQuery(pair); err != nil {
			return badRequest("the query parameter %.80q cannot be read; percent-encode it", pair)
		}
	}
	query, err := url.ParseQuery(raw)
	if err != nil {
		return badRequest("the query cannot be read: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch {
		case len(known) == 0:
			return badRequest("there is no query parameter %.80q; this route takes none", name)
		case !slices.Contains(known, name):
			return badRequest("there is no query parameter %.80q; %s", name, yamlfile.Suggest(name, known))
		case len(query[name]) > 1:
			return badRequest("the query parameter %q is repeated; give it once", name)
		}
	}
	return nil
}

// A problem is an error that the caller may see.
type problem struct {
	status  int
	message string
}

func (p problem) Error() string { return p.message }

func badRequest(format string, args ...any) error {
	return problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func (a *api) explain(err error) problem {
	if p, ok := errors.AsType[problem](err); ok {
		return p
	}
	for known, status := range map[error]int{
		token.ErrInvalid:     http.StatusUnauthorized,
		guardian.ErrNotFound: http.StatusNotFound,
		guardian.ErrSettled:  http.StatusConflict,
		guardian.ErrInvalid:  http.StatusBadRequest,
		store.ErrCursor:      http.StatusBadRequest,
		store.ErrStateLost:   http.StatusServiceUnavailable,
		store.ErrNewerSchema: http.StatusServiceUnavailable,
	} {
		if errors.Is(err, known) {
			return problem{status, err.Error()}
		}
	}
	a.Log.Error("an admin request failed", "cause", err)
	return problem{http.StatusServiceUnavailable, "the store cannot be reached; try again, and see Guardian's log"}
}

func fail(w http.ResponseWriter, p problem) {
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	write(w, p.status, map[string]string{"error": p.message})
}

func write(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true)) // the client may have gone
}

// read decodes the body into v. An empty body leaves v as it is.
func (c call) read(v any) error {
	data, err := io.ReadAll(c.Body)
	if err != nil {
		return problem{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body must arrive whole, and have at most %d KiB", maxBody>>10)}
	}
	if len(data) > 0 {
		if err := decode(data, v); err != nil {
			return badRequest("the body does not fit this route: %v", err)
		}
	}
	return nil
}

// decode reads JSON strictly. Its error is for a caller, who knows no Go types.
func decode(data []byte, v any) error {
	err := json.Unmarshal(data, v, json.RejectUnknownMembers(true))
	wrong, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return err
	case wrong.JSONPointer == "":
		return errors.New("it must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("there is no member %.80q; docs/api.md lists them", wrong.JSONPointer[1:])
	case wrong.GoType == reflect.TypeFor[time.Time]():
		return fmt.Errorf("%s must be an RFC 3339 time, such as 2030-01-07T12:00:00Z", wrong.JSONPointer[1:])
	case wrong.Err != nil:
		return fmt.Errorf("%.80s: %w", wrong.JSONPointer[1:], wrong.Err)
	}
	return fmt.Errorf("%.80s has the wrong type; see docs/api.md", wrong.JSONPointer[1:])
}

// A List is one page of items.
type List[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty"` // send it as ?after= for the page that follows
}

// list serves the page that c asks for.
func list[T any](c call, fetch func(store.Page) ([]T, error), cursor func(T) string) (*List[T], error) {
	limit, err := c.limit()
	if err != nil {
		return nil, err
	}
	items, err := fetch(store.Page{After: c.URL.Query().Get("after"), Limit: limit + 1})
	if len(items) <= limit {
		return &List[T]{Items: items}, err
	}
	return &List[T]{items[:limit], cursor(items[limit-1])}, err
}

// limit reads the size of the page that c asks for.
func (c call) limit() (int, error) {
	text := c.URL.Query().Get("limit")
	if text == "" {
		return defaultPage, nil
	}
	limit, _ := strconv.Atoi(text)
	if limit < 1 || limit > maxPage {
		return 0, badRequest("limit must be a number from 1 to %d", maxPage)
	}
	return limit, nil
}

// stateIn reads the state parameter, which may be absent.
func stateIn[T ~string](c call, states []T) (T, error) {
	state := T(c.URL.Query().Get("state"))
	if state != "" && !slices.Contains(states, state) {
		return "", badRequest("there is no state %.40q; %s", state, yamlfile.Suggest(string(state), states))
	}
	return state, nil
}
