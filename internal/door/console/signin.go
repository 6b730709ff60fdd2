package console

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
)

// A challenge is an error that the sign-in form answers.
type challenge struct {
	status int
	text   string
}

func (c challenge) Error() string { return c.text }

var (
	invalidToken = challenge{http.StatusUnauthorized,
		"That token is unknown, expired or revoked. Sign in with another."}
	sinkToken = challenge{http.StatusForbidden,
		"That token is a sink's, which opens no page. Use an auditor's or an approver's."}
	noProof = challenge{http.StatusForbidden,
		"This browser cannot prove that it signed in here, so nothing was done. Sign in again."}
)

// requireRole serves h to those who have a role.
func (c *console) requireRole(role token.Role, h handler) http.Handler {
	return c.serve(func(r *request) (view, error) {
		t, holder, err := c.identify(r)
		if err != nil {
			return view{}, err
		}
		r.holder, r.form = holder, form{CSRF: t.CSRF, MayAct: holder.Role.Includes(token.Approver)}
		err = r.ParseForm()
		// No other site can make a browser send a header, so only a cookie needs the last two checks.
		postedByCookie := r.Method == http.MethodPost && t.CSRF != ""
		switch {
		case !holder.Role.Includes(role):
			return view{}, forbidden("Your token may only read. This takes one with the role approver.")
		case err != nil:
			return view{}, report.Invalid("The request cannot be read: it is malformed or too long.")
		case postedByCookie && !r.posted("csrf", t.CSRF):
			return view{}, forbidden("That form is not from this sign-in, so nothing was done. Load its page again.")
		case postedByCookie && !r.posted("proof", t.Proof):
			c.log.Warn("a cookie of the console came without its proof; it may have been copied", "name", holder.Name)
			r.holder = token.Holder{}
			c.setCookie(r, "", -1)
			return view{}, noProof
		}
		return h(r)
	})
}

func (r *request) posted(name, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.PostForm.Get(name)), []byte(secret)) == 1
}

// identify returns who made a request, and the ticket of their sign-in. The ticket is
// empty if they sent a token instead.
func (c *console) identify(r *request) (ticket, token.Holder, error) {
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		holder, err := c.checkToken(r, strings.TrimSpace(text))
		return ticket{}, holder, err
	}
	refusal := challenge{status: http.StatusUnauthorized}
	for _, t := range c.tickets(r) {
		ended, err := c.Store.Fact(r.Context(), store.SignOut, t.CSRF)
		if err != nil {
			return ticket{}, token.Holder{}, err
		} else if ended != nil {
			continue
		}
		holder, err := c.checkToken(r, t.Token)
		if !errors.As(err, &refusal) {
			return t, holder, err
		}
	}
	return ticket{}, token.Holder{}, refusal
}

// checkToken returns the holder of a token that may read.
func (c *console) checkToken(r *request, text string) (token.Holder, error) {
	holder, err := token.Check(r.Context(), c.Store, text)
	switch {
	case errors.Is(err, token.ErrInvalid):
		err = invalidToken
	case err == nil && !holder.Role.Includes(token.Auditor):
		err = sinkToken
	}
	return holder, err
}

// isLocal admits only addresses on this host. A browser reads "/\" as "//", and
// skips white space between the two.
var isLocal = regexp.MustCompile(`^/[a-z][^\\\x00-\x20]*$`).MatchString

// destination returns the page to go to after signing in.
func (r *request) destination() string {
	next := r.URL.RequestURI()
	if r.Method == http.MethodPost {
		next = r.PostFormValue("next")
	}
	if !isLocal(next) || strings.HasPrefix(next, "/sign-") {
		return "/"
	}
	return next
}

func signInView(r *request, c challenge) view {
	r.w.Header().Set("WWW-Authenticate", `Bearer realm="guardian"`)
	return view{template: "sign-in", status: c.status, Title: "Sign in", Data: struct {
		Complaint, Next string
		// Linked is set for a link from another site, which comes without the cookie.
		Linked bool
	}{c.text, r.destination(), r.Header.Get("Sec-Fetch-Site") == "cross-site"}}
}

func (c *console) signIn(r *request) (view, error) {
	expires := r.now.Add(signInLifetime)
	t := ticket{Token: r.text("token"), Expires: expires, CSRF: rand.Text(), Proof: r.text("proof")}
	holder, err := c.checkToken(r, t.Token)
	if err != nil {
		return view{}, err
	}
	sealed, err := c.cookies.seal(t)
	// Another replica may have set a cookie of another name, and would go on preferring it.
	if err := cmp.Or(err, c.endSignIns(r)); err != nil {
		return view{}, err
	}
	c.log.Info("signed in to the console", "name", holder.Name, "role", holder.Role, "proof", t.Proof != "")
	c.setCookie(r, sealed, 0)
	return view{redirect: r.destination()}, nil
}

func (c *console) signOut(r *request) (view, error) {
	c.setCookie(r, "", -1)
	return view{redirect: "/"}, c.endSignIns(r)
}

// endSignIns ends the browser's sign-ins in the store, so that no copy of a cookie outlasts them.
func (c *console) endSignIns(r *request) error {
	now := []byte(r.now.UTC().Format(time.RFC3339))
	for _, t := range c.tickets(r) {
		if _, err := c.Store.Establish(r.Context(), store.SignOut, t.CSRF, now); err != nil {
			return err
		}
	}
	return nil
}
