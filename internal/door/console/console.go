// Package console serves the pages on which people answer asks and read the log.
//
// The pages are rendered here and work without script; the scripts in static guard
// the forms and keep the inbox up to date. Most of what they show was written by an
// agent, so it goes through show or line, which also reveal what a reader would not see.
package console

import (
	"embed"
	"errors"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report"
)

//go:embed pages static
var files embed.FS

const maxForm = 64 << 10

type console struct {
	report.Reader
	log     *slog.Logger
	cookies cookieCipher
	pages   *template.Template
	base    string // the path under which a proxy serves the console, or ""
}

// Handler returns the console, to be mounted at the root of the admin listener, which
// adds the security headers that all its routes share. Public is the address by which
// people reach it, with no slash at its end. It may be empty.
func Handler(reader report.Reader, public *url.URL, log *slog.Logger) http.Handler {
	c := &console{
		Reader:  reader,
		log:     log,
		cookies: newCookieCipher(reader.Guardian.SignInKey()),
		pages:   template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/*.html")),
		base:    public.EscapedPath(),
	}
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"GET /{$}":              c.inbox,
		"GET /approvals":        c.history,
		"GET /approvals/{id}":   c.approval,
		"GET /sessions":         search("sessions", "Sessions", c.Store.Browser.Sessions),
		"GET /steps":            search("steps", "Steps", c.Store.Browser.Steps),
		"GET /sessions/{id...}": c.session,
		"GET /session":          c.session, // Browsers rewrite a path that holds an id such as "..".
		"GET /record":           c.record,
		"GET /pins":             c.pins,
		"GET /pins/{id}":        c.pin,
		"GET /overview":         c.overview,
		"GET /budgets":          c.budgets,
		"GET /reservations":     c.reservations,
		"POST /sign-out":        c.signOut,
		"/":                     fail(report.NotFound("There is no such page.")),
	} {
		mux.Handle(pattern, c.requireRole(token.Auditor, h))
	}
	mux.Handle("POST /approvals/{id}", c.action(c.answer, c.approval))
	mux.Handle("POST /pins/{id}", c.action(c.approvePin, c.pin))
	mux.Handle("POST /reservations/{id}", c.action(c.reconcile, alreadyReconciled))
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
	crossSite := forbidden("That form was sent from another site, so nothing was done.")
	origins.SetDenyHandler(c.serve(fail(crossSite)))
	return http.MaxBytesHandler(origins.Handler(mux), maxForm)
}

// action serves an approver's answer. If it comes too late, show says what has become
// of the thing instead. Neither may lead to a page with a button that acts, because
// the second click of a double click could land on it.
func (c *console) action(answer, show handler) http.Handler {
	return c.requireRole(token.Approver, func(r *request) (view, error) {
		v, err := answer(r)
		if errors.Is(err, operator.ErrSettled) {
			r.form.Refusal = err.Error()
			v, err = show(r)
			v.status = http.StatusConflict
		}
		return v, err
	})
}

func fail(err error) handler { return func(*request) (view, error) { return view{}, err } }

func forbidden(text string) error { return report.Errorf(http.StatusForbidden, "%s", text) }
