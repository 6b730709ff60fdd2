// Package console serves the pages on which people answer asks and read the log.
//
// The pages are rendered here and work without script; the scripts in static guard
// the forms and keep the inbox up to date. Most of what they show was
// written by an agent, so it goes through show or line, which also reveal what
// a reader would not see.
package console

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
)

//go:embed pages static
var files embed.FS

const (
	patience   = 10 * time.Second // for the store, on one page
	maxForm    = 64 << 10
	maxWaiting = 999 // the highest count in the navigation

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; " +
		"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

type console struct {
	guardian *guardian.Guardian
	store    *store.Store
	log      *slog.Logger
	sealer   sealer
	pages    *template.Template
	base     string // the path under which a proxy serves the console, or ""
}

// Handler returns the console, to be mounted at the root of a listener. Public is
// the address by which people reach it, with no slash at its end. It may be empty.
func Handler(g *guardian.Guardian, s *store.Store, public *url.URL, log *slog.Logger) http.Handler {
	c := &console{
		guardian: g, store: s, log: log, sealer: newSealer(g.SignInKey()), base: public.EscapedPath(),
		pages: template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/*.html")),
	}
	mux := http.NewServeMux()
	for pattern, serve := range map[string]page{
		"GET /{$}":              c.inbox,
		"GET /approvals":        c.history,
		"GET /approvals/{id}":   c.approval,
		"GET /sessions":         c.sessions,
		"GET /sessions/{id...}": c.session,
		"GET /session":          c.session, // browsers rewrite a path that holds an id such as ".."
		"GET /steps":            c.steps,
		"GET /pins/{id}":        c.pin,
		"GET /record":           c.record,
		"GET /overview":         c.overview,
		"GET /budgets":          c.budgets,
		"GET /pins":             c.pins,
		"GET /reservations":     c.reservations,
		"POST /sign-out":        c.signOut,
		"/":                     func(*visit) (view, error) { return view{}, missing("There is no such page.") },
	} {
		mux.Handle(pattern, c.guard(token.Auditor, serve))
	}
	mux.Handle("POST /approvals/{id}", c.guard(token.Approver, c.answer))
	mux.Handle("POST /reservations/{id}", c.guard(token.Approver, c.reconcile))
	mux.Handle("POST /pins/{id}", c.guard(token.Approver, c.approvePin))
	mux.Handle("POST /sign-in", c.serve(c.signIn))
	mux.HandleFunc("GET /static/{name}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("name"))
	})

	origins := http.NewCrossOriginProtection()
	if public.Host != "" {
		// Over plain HTTP a browser sends only its Origin, and a proxy may replace the Host.
		port := map[string]string{"http": ":80", "https": ":443"}[public.Scheme]
		origin := public.Scheme + "://" + strings.TrimSuffix(strings.ToLower(public.Host), port)
		_ = origins.AddTrustedOrigin(origin) // It fails only without a scheme or a host.
	}
	origins.SetDenyHandler(c.serve(func(*visit) (view, error) {
		return view{}, problem{http.StatusForbidden, "That form was sent from another site, so nothing was done."}
	}))
	protected := origins.Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin") // with none at all, a form's Origin would be null
		h.Set("Cache-Control", "no-store")
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		protected.ServeHTTP(w, r.WithContext(ctx))
	})
}

// A visit is one request, and who made it.
type visit struct {
	*http.Request
	w      http.ResponseWriter
	now    time.Time
	holder token.Holder
	csrf   string // what the forms of this sign-in must carry
}

// A page answers a visit. An error that is no [problem] is taken for the store's.
type page func(*visit) (view, error)

// A view is a template with its data, or a place to go instead.
type view struct {
	template string
	status   int
	redirect string

	Title   string
	Section string // the entry of the navigation that it is under
	Refresh bool   // It holds no form, so without script it loads again by itself.
	Data    any
}

// A frame is what surrounds a view.
type frame struct {
	view
	token.Holder
	CSRF    string
	Waiting store.Backlog
	Content template.HTML
}

// A problem is an error for the visitor to read.
type problem struct {
	status int
	text   string
}

func (p problem) Error() string { return p.text }

func missing(text string) error { return problem{http.StatusNotFound, text} }

func invalid(format string, args ...any) error {
	return problem{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func (c *console) serve(p page) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w, now: time.Now()}
		shown, err := p(v)
		if shown.redirect != "" {
			http.Redirect(w, r, c.base+shown.redirect, http.StatusSeeOther)
			return
		}
		f := frame{view: shown, Holder: v.holder, CSRF: v.csrf}
		if err == nil && v.holder.Role.Includes(token.Auditor) {
			f.Waiting, err = c.store.Backlog(r.Context(), v.now, maxWaiting)
		}
		if err != nil {
			f.view = c.explain(v, err)
		}
		c.render(w, f)
	})
}

// explain returns the page for an error. It stands in place of the whole of the
// page that failed, so that no list can look empty.
func (c *console) explain(v *visit, err error) view {
	if ch, ok := errors.AsType[challenge](err); ok {
		return v.signInForm(ch.status, ch.text)
	}
	p, known := errors.AsType[problem](err)
	switch {
	case known:
	case errors.Is(err, guardian.ErrNotFound):
		p = problem{http.StatusNotFound, err.Error()}
	case store.Halted(err):
		p = problem{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, guardian.ErrSettled):
		p = problem{http.StatusConflict, err.Error()}
	case errors.Is(err, guardian.ErrInvalid), errors.Is(err, store.ErrCursor):
		p = problem{http.StatusBadRequest, err.Error()}
	default:
		if !errors.Is(err, context.Canceled) {
			c.log.Error("the console cannot use the store", "route", v.Pattern, "cause", err)
		}
		p = problem{http.StatusServiceUnavailable, "The store cannot be reached, so nothing can be shown. If you sent an answer, " +
			"check afterwards whether it was recorded. Guardian's log has the cause."}
	}
	return view{template: "problem", status: p.status, Title: http.StatusText(p.status), Data: p.text}
}

func (c *console) render(w http.ResponseWriter, f frame) {
	// In full before any is sent: half a page could show half an action.
	var content, whole bytes.Buffer
	err := c.pages.ExecuteTemplate(&content, f.template, f.Data)
	f.Content = template.HTML(content.String())
	if err = errors.Join(err, c.pages.ExecuteTemplate(&whole, "frame", f)); err != nil {
		c.log.Error("a page of the console cannot be rendered", "cause", err)
		http.Error(w, "This page cannot be rendered. Guardian's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(f.status, http.StatusOK))
	_, _ = c.rebase().WriteString(w, whole.String()) // The visitor may have left.
}

// rebase puts the base in front of each address on a page. Only our own markup can
// match, because a quotation mark in any text has been escaped.
func (c *console) rebase() *strings.Replacer {
	var pairs []string
	for _, attribute := range []string{` href="`, ` src="`, ` action="`} {
		pairs = append(pairs, attribute+"/", attribute+template.HTMLEscapeString(c.base)+"/")
	}
	return strings.NewReplacer(pairs...)
}

// text reads a field of a form that was posted.
func (v *visit) text(name string) string {
	return strings.TrimSpace(strings.ToValidUTF8(v.PostFormValue(name), "\uFFFD"))
}

// number reads a parameter that counts. An absent one is 0.
func (v *visit) number(name string) (int64, error) {
	text := v.FormValue(name)
	n, err := strconv.ParseUint(text, 10, 62)
	if err != nil && text != "" {
		return 0, invalid("The parameter %s must be a whole number.", name)
	}
	return int64(n), nil
}

// continued returns the address of this page from a cursor on, or "" for no cursor.
func (v *visit) continued(cursor string) string {
	if cursor == "" {
		return ""
	}
	query := v.URL.Query()
	query.Set("after", cursor)
	query.Del("shown")
	return (&url.URL{Path: v.URL.Path, RawQuery: query.Encode()}).String()
}

// paged reads a page of a list, and returns the cursor of the next if there is one.
// Once a later page has emptied it reads the first, so only an empty list looks empty.
func paged[T any](after string, size int, cursor func(T) string, read func(store.Page) ([]T, error)) (items []T, next string, err error) {
	items, err = read(store.Page{After: after, Limit: size + 1})
	switch {
	case len(items) > size:
		return items[:size], cursor(items[size-1]), err
	case len(items) == 0 && after != "" && err == nil:
		return paged("", size, cursor, read)
	}
	return items, "", err
}
