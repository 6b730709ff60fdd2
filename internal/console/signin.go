package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/guardian/guardian/internal/token"
)

// The cookie is NONCE.TOKEN. Nothing is kept of a sign-in, so it holds on every
// replica, and ends the moment that its token does.
const cookieName = "guardian"

const sinksRefused = "That token is a sink's, which opens no page. Use an auditor's or an approver's."

// A form is what a page needs to offer an action.
type form struct {
	CSRF   string
	MayAct bool
}

func (v *visit) form() form { return form{v.csrf, v.holder.Role.Includes(token.Approver)} }

// guard serves p to those who have a role.
func (c *console) guard(role token.Role, p page) http.Handler {
	return c.serve(func(v *visit) (view, error) {
		text, byCookie := v.credential()
		if text == "" {
			return v.signInForm(http.StatusUnauthorized, ""), nil
		}
		holder, err := token.Check(v.Context(), c.store, text)
		switch {
		case errors.Is(err, token.ErrInvalid):
			return v.signInForm(http.StatusUnauthorized, "Your token is unknown, expired or revoked. Sign in with another."), nil
		case err != nil:
			return view{}, err
		case !holder.Role.Includes(token.Auditor):
			return v.signInForm(http.StatusForbidden, sinksRefused), nil
		}
		if v.holder = holder; !holder.Role.Includes(role) {
			return view{}, problem{http.StatusForbidden, "Your token may only read. This takes one with the role approver."}
		}
		if v.ParseForm() != nil {
			return view{}, invalid("The request cannot be read: it is malformed or too long.")
		}
		// No other site can make a browser send a header, so only a cookie needs this.
		if v.Method == http.MethodPost && byCookie && !hmac.Equal([]byte(v.PostForm.Get("csrf")), []byte(v.csrf)) {
			return view{}, problem{http.StatusForbidden, "That form is not from this sign-in, so nothing was done. Load its page again."}
		}
		return p(v)
	})
}

// credential returns the token of a visit, unchecked, and sets its csrf.
func (v *visit) credential() (text string, byCookie bool) {
	if scheme, text, _ := strings.Cut(v.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(text), false
	}
	cookie, err := v.Cookie(cookieName)
	if err != nil {
		return "", false
	}
	nonce, text, _ := strings.Cut(cookie.Value, ".")
	mac := hmac.New(sha256.New, []byte(text))
	mac.Write([]byte("csrf " + nonce))
	v.csrf = hex.EncodeToString(mac.Sum(nil))
	return text, true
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
	text := strings.TrimSpace(v.PostFormValue("token"))
	holder, err := token.Check(v.Context(), c.store, text)
	switch {
	case errors.Is(err, token.ErrInvalid):
		return v.signInForm(http.StatusUnauthorized, "That token is unknown, expired or revoked."), nil
	case err != nil:
		return view{}, err
	case !holder.Role.Includes(token.Auditor):
		return v.signInForm(http.StatusForbidden, sinksRefused), nil
	}
	c.log.Info("signed in to the console", "name", holder.Name, "role", holder.Role)
	v.setCookie(rand.Text()+"."+text, 0)
	return view{redirect: v.destination()}, nil
}

func signOut(v *visit) (view, error) {
	v.setCookie("", -1)
	return view{redirect: "/"}, nil
}

func (v *visit) setCookie(value string, maxAge int) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// The Origin tells of TLS that a proxy has ended.
		Secure: v.TLS != nil || strings.HasPrefix(v.Header.Get("Origin"), "https://"),
	})
}
