package console

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/store"
)

// A form is what a page needs to offer an action.
type form struct {
	CSRF   string
	MayAct bool
}

func (v *visit) form() form { return form{v.csrf, v.holder.Role.Includes(token.Approver)} }

// A challenge is an error that the sign-in form answers.
type challenge struct{ problem }

// guard serves p to those who have a role.
func (c *console) guard(role token.Role, p page) http.Handler {
	return c.serve(func(v *visit) (view, error) {
		t, holder, err := c.identify(v)
		if err != nil {
			return view{}, err
		}
		v.holder, v.csrf = holder, t.CSRF
		if !holder.Role.Includes(role) {
			return view{}, problem{http.StatusForbidden, "Your token may only read. This takes one with the role approver."}
		}
		if v.ParseForm() != nil {
			return view{}, invalid("The request cannot be read: it is malformed or too long.")
		}
		// No other site can make a browser send a header, so only a cookie needs these.
		byCookie := t.CSRF != ""
		if v.Method == http.MethodPost && byCookie {
			if !v.posted("csrf", t.CSRF) {
				return view{}, problem{http.StatusForbidden, "That form is not from this sign-in, so nothing was done. Load its page again."}
			}
			if !v.posted("proof", t.Proof) {
				c.log.Warn("a cookie of the console came without its proof; it may have been copied", "name", holder.Name)
				v.holder = token.Holder{}
				c.setCookie(v, "", -1)
				return view{}, challenge{problem{http.StatusForbidden, "This browser cannot prove that it signed in here, so nothing was done. Sign in again."}}
			}
		}
		return p(v)
	})
}

func (v *visit) posted(name, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(v.PostForm.Get(name)), []byte(secret)) == 1
}

// identify returns who made a visit, and the ticket of their sign-in. The ticket is
// empty if they sent a token instead.
func (c *console) identify(v *visit) (ticket, token.Holder, error) {
	scheme, text, _ := strings.Cut(v.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		holder, err := c.reader(v, strings.TrimSpace(text))
		return ticket{}, holder, err
	}
	refusal := challenge{problem{status: http.StatusUnauthorized}}
	for _, t := range c.tickets(v) {
		ended, err := c.store.Fact(v.Context(), store.SignOut, t.CSRF)
		if err != nil {
			return ticket{}, token.Holder{}, err
		} else if ended != nil {
			continue
		}
		holder, err := c.reader(v, t.Token)
		if !errors.As(err, &refusal) {
			return t, holder, err
		}
	}
	return ticket{}, token.Holder{}, refusal
}

// reader returns the holder of a token that may read.
func (c *console) reader(v *visit, text string) (token.Holder, error) {
	holder, err := token.Check(v.Context(), c.store, text)
	switch {
	case errors.Is(err, token.ErrInvalid):
		err = challenge{problem{http.StatusUnauthorized, "That token is unknown, expired or revoked. Sign in with another."}}
	case err == nil && !holder.Role.Includes(token.Auditor):
		err = challenge{problem{http.StatusForbidden, "That token is a sink's, which opens no page. Use an auditor's or an approver's."}}
	}
	return holder, err
}

// isLocal admits only addresses on this host. A browser reads "/\" as "//", and
// skips white space between the two.
var isLocal = regexp.MustCompile(`^/[a-z][^\\\x00-\x20]*$`).MatchString

func (v *visit) destination() string {
	next := v.URL.RequestURI()
	if v.Method == http.MethodPost {
		next = v.PostFormValue("next")
	}
	if !isLocal(next) || strings.HasPrefix(next, "/sign-") {
		return "/"
	}
	return next
}

func (v *visit) signInForm(status int, complaint string) view {
	v.w.Header().Set("WWW-Authenticate", `Bearer realm="guardian"`)
	return view{template: "sign-in", status: status, Title: "Sign in", Data: struct {
		Complaint, Next string
		// A link from another site comes without the cookie, even if there is one.
		Linked bool
	}{complaint, v.destination(), v.Header.Get("Sec-Fetch-Site") == "cross-site"}}
}

func (c *console) signIn(v *visit) (view, error) {
	t := ticket{Token: v.text("token"), Expires: v.now.Add(signInLife), CSRF: rand.Text(), Proof: v.text("proof")}
	holder, err := c.reader(v, t.Token)
	if err != nil {
		return view{}, err
	}
	sealed, err := c.sealer.seal(t)
	if err != nil {
		return view{}, err
	}
	c.log.Info("signed in to the console", "name", holder.Name, "role", holder.Role, "proof", t.Proof != "")
	c.setCookie(v, sealed, 0)
	return view{redirect: v.destination()}, nil
}

// signOut ends the browser's sign-ins in the store, so that no copy of a cookie outlasts them.
func (c *console) signOut(v *visit) (view, error) {
	c.setCookie(v, "", -1)
	for _, t := range c.tickets(v) {
		_, err := c.store.Establish(v.Context(), store.SignOut, t.CSRF, []byte(v.now.UTC().Format(time.RFC3339)))
		if err != nil {
			return view{}, err
		}
	}
	return view{redirect: "/"}, nil
}
