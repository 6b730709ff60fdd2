package console

import (
	"context"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
)

const (
	timeout    = 10 * time.Second // for the store, on one page
	maxWaiting = 999              // the highest count in the navigation

	contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; " +
		"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	storeFailure = "The store cannot be reached, so nothing can be shown. If you sent an answer, " +
		"check afterwards whether it was recorded. Guardian's log has the cause."
)

// A request is an HTTP request, and who made it.
type request struct {
	*http.Request
	w      http.ResponseWriter
	now    time.Time
	holder token.Holder
	form   form
}

// A form is what a page needs to offer an action.
type form struct {
	CSRF    string // what the forms of this sign-in must carry
	MayAct  bool
	Refusal string // why the answer that led to this page came too late, if it did
}

// A handler answers a request. An error without a [report.Status] is taken for the store's.
type handler func(*request) (view, error)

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
	form
	Waiting store.Backlog
	Content template.HTML
}

func (c *console) serve(h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, httpRequest *http.Request) {
		ctx, cancel := context.WithTimeout(httpRequest.Context(), timeout)
		defer cancel()
		r := &request{Request: httpRequest.WithContext(ctx), w: w, now: time.Now()}
		v, err := h(r)
		if v.redirect != "" && err == nil {
			http.Redirect(w, r.Request, c.base+v.redirect, http.StatusSeeOther)
			return
		}
		f := frame{view: v, Holder: r.holder, form: r.form}
		if err == nil {
			f.Waiting, err = c.Store.Browser.Backlog(ctx, r.now, maxWaiting)
		}
		if err != nil {
			f.view = c.errorView(r, err)
		}
		c.render(w, f)
	}
}

// errorView stands in place of the whole page that failed, so that no list can look empty.
func (c *console) errorView(r *request, err error) view {
	if ch, ok := errors.AsType[challenge](err); ok {
		return signInView(r, ch)
	}
	status, text := report.Status(err), err.Error()
	if status == 0 {
		status, text = http.StatusServiceUnavailable, storeFailure
		if !errors.Is(err, context.Canceled) {
			c.log.Error("the console cannot use the store", "route", r.Pattern, "cause", err)
		}
	}
	return view{template: "problem", status: status, Title: http.StatusText(status), Data: text}
}

// render sends nothing until the page is complete: half a page could show half an action.
func (c *console) render(w http.ResponseWriter, f frame) {
	var content, whole strings.Builder
	err := c.pages.ExecuteTemplate(&content, f.template, f.Data)
	f.Content = template.HTML(content.String())
	if err = errors.Join(err, c.pages.ExecuteTemplate(&whole, "frame", f)); err != nil {
		c.log.Error("a page of the console cannot be rendered", "cause", err)
		http.Error(w, "This page cannot be rendered. Guardian's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(max(f.status, http.StatusOK))

	// The base goes in front of each address. Only our own markup can match, because a
	// quotation mark in any text has been escaped.
	root := `="` + template.HTMLEscapeString(c.base) + "/"
	rebase := strings.NewReplacer(` href="/`, " href"+root, ` src="/`, " src"+root, ` action="/`, " action"+root)
	_, _ = rebase.WriteString(w, whole.String()) // It fails only if the browser has gone.
}

// text reads a field of a form that was posted.
func (r *request) text(name string) string {
	return strings.TrimSpace(strings.ToValidUTF8(r.PostFormValue(name), "\uFFFD"))
}

// number reads a parameter that counts. An absent one is 0.
func (r *request) number(name string) (int64, error) {
	text := r.FormValue(name)
	n, err := strconv.ParseUint(text, 10, 62)
	if err != nil && text != "" {
		return 0, report.Invalid("The parameter %s must be a whole number.", name)
	}
	return int64(n), nil
}

// readPage reads the page of a list that r asks for. If that page has emptied it reads
// the first, so that only an empty list looks empty.
func readPage[T any](r *request, read report.Lister[T], state string, size int) (*report.List[T], error) {
	query := report.Query{State: state, Page: store.Page{After: r.FormValue("after"), Limit: size}}
	list, err := read(r.Context(), query)
	emptied := errors.Is(err, store.ErrCursor) || err == nil && len(list.Items) == 0
	if emptied && query.After != "" {
		query.After = ""
		return read(r.Context(), query)
	}
	return list, err
}
