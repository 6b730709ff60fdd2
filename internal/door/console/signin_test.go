//go:build unix

package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestRoles(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		agent := s.Open()
		approval := pageOf(agent.Call("pay", `{"to": "the-payee"}`))
		auditor, sink := s.issue("aud", token.Auditor), s.issue("snk", token.Sink)
		bearer := func(text string) *visitor { return s.stranger().with("Authorization", "Bearer "+text) }
		reader, revoked := s.signIn(auditor), s.signIn(s.issue("gone", token.Approver))
		if err := token.Revoke(t.Context(), s.Store, "gone"); err != nil {
			t.Fatal(err)
		}

		for _, path := range []string{
			"/", "/approvals", approval, "/sessions", "/sessions/" + agent.ID, timelineOf(agent),
			"/record?seq=2&session=" + agent.ID,
			"/overview", "/budgets", "/reservations",
		} {
			for _, v := range []*visitor{s.stranger(), revoked, bearer("gdn_wrong"),
				s.stranger().with("Cookie", "guardian=x.y")} {
				v.get(path).want(http.StatusUnauthorized, "Sign in", "!the-payee", "!Inbox")
			}
			bearer(sink).get(path).want(http.StatusForbidden, "opens no page", "!Inbox")
			bearer(auditor).get(path).want(http.StatusOK)
			h := reader.get(path).want(http.StatusOK, "aud · auditor", "!Approve once").Header()
			csp := h.Get("Content-Security-Policy")
			if !strings.HasPrefix(csp, "default-src 'none'; style-src 'self';") || strings.Contains(csp, "unsafe") ||
				!strings.Contains(csp, "frame-ancestors 'none'") || h.Get("Cache-Control") != "no-store" ||
				h.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("%s has the headers %v", path, h)
			}
		}
		s.stranger().post("/sign-in", "token", sink).want(http.StatusForbidden, "opens no page")
		s.stranger().post("/sign-in", "token", "gdn_wrong").
			want(http.StatusUnauthorized, "unknown, expired or revoked", "!gdn_wrong")

		for v, status := range map[*visitor]int{s.stranger(): 401, revoked: 401, reader: 403,
			bearer(auditor): 403, bearer(sink): 403} {
			v.post(approval, "answer", "approve").want(status)
			v.post("/reservations/x", "happened", "no").want(status)
		}
		agent.Call("pay", `{"to": "the-payee"}`).Want(acs.Ask)
		bearer(s.issue("ann", token.Approver)).post(approval, "answer", "approve").want(http.StatusSeeOther)
		agent.Call("pay", `{"to": "the-payee"}`).Want(acs.Allow, "approved")
	})
}

func TestForgedForms(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		agent, text := s.Open(), s.issue("ann", token.Approver)
		approval, ann := pageOf(agent.Call("pay", `{}`)), s.signIn(text)

		for _, csrf := range []string{"", "0", s.signIn(text).csrf} {
			ann.post(approval, "answer", "approve", "csrf", csrf).want(http.StatusForbidden, "not from this sign-in")
			ann.post("/sign-out", "csrf", csrf).want(http.StatusForbidden)
		}
		// Another port of this host is the same site, so its pages do send the cookie.
		for _, v := range []*visitor{ann.with("Sec-Fetch-Site", "cross-site"),
			ann.with("Sec-Fetch-Site", "same-site"), ann.with("Origin", "http://localhost:3000")} {
			v.post(approval, "answer", "approve").want(http.StatusForbidden, "another site")
			v.post("/sign-in", "token", text).want(http.StatusForbidden, "another site")
		}
		ann.get(approval + "?answer=approve&csrf=" + ann.csrf).want(http.StatusOK)
		ann.post(approval+"?answer=approve").want(http.StatusBadRequest, "approve or deny")
		ann.post(approval, "answer", "approve", "reason", strings.Repeat("x", 1<<17)).
			want(http.StatusBadRequest, "too long")
		agent.Call("pay", `{}`).Want(acs.Ask)
	})
}

func TestCopiedCookie(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	s := start(t, at)
	agent, text := s.Open(), s.issue("ann", token.Approver)
	approval := pageOf(agent.Call("pay", `{}`))
	copied := s.signIn(text, "proof", "in-her-browser")

	_, value, _ := strings.Cut(copied.header.Get("Cookie"), "=")
	if strings.Contains(value, text) || copied.get(approval).find(`(in-her-browser)`) != nil {
		t.Error("the cookie has the token, or a page has the proof")
	}
	s.stranger().with("Authorization", "Bearer "+value).get("/v1/approvals").want(http.StatusUnauthorized)
	for _, path := range []string{approval, "/reservations/x", "/pins/x"} {
		for _, proof := range []string{"", "a-guess"} {
			copied.post(path, "answer", "approve", "proof", proof).want(http.StatusForbidden, "cannot prove")
		}
	}
	agent.Call("pay", `{}`).Want(acs.Ask)

	// With its proof it holds on another replica, and behind a cookie that another port has set.
	ann := copied.with("Cookie", "guardian=other; guardian="+value)
	ann.site = start(t, at)
	ann.post(approval, "answer", "approve", "proof", "in-her-browser").want(http.StatusSeeOther)
}

func TestSigningOutEndsACopyOfTheCookie(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		text := s.issue("ann", token.Approver)
		ann, elsewhere := s.signIn(text), s.signIn(text)
		copied := start(t, at).stranger().with("Cookie", ann.header.Get("Cookie"))
		copied.get("/").want(http.StatusOK)
		ann.post("/sign-out").want(http.StatusSeeOther)
		copied.get("/").want(http.StatusUnauthorized)
		elsewhere.get("/").want(http.StatusOK)
	})
}

// Behind a proxy that replaces Host, each replica gives its cookie another name.
func TestSigningInAgainEndsTheEarlierSignIn(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	text, approval := s.issue("ann", token.Approver), pageOf(s.Open().Call("pay", `{}`))
	const one, two = "http://127.0.0.1:1", "http://127.0.0.1:2"
	ann := s.stranger()
	var cookies []string
	for _, replica := range []string{one, two} {
		signedIn := ann.post(replica+"/sign-in", "token", text).want(http.StatusSeeOther)
		cookie, _, _ := strings.Cut(signedIn.Header().Get("Set-Cookie"), ";")
		cookies = append(cookies, cookie)
		ann.header.Set("Cookie", strings.Join(cookies, "; "))
	}
	ann.csrf = ann.get(one + approval).find(`name="csrf" value="(\w+)"`)[0]
	ann.post(two+approval, "answer", "approve").want(http.StatusSeeOther)
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	text := s.issue("ann", token.Approver)
	for next, want := range map[string]string{
		"/session?id=a%2Fb": "/session?id=a%2Fb", "": "/", "//elsewhere.example": "/",
		`/\elsewhere.example`: "/", "/\t/elsewhere.example": "/",
		"https://elsewhere.example": "/", `/a/../\elsewhere.example`: "/",
		"/a/..//elsewhere.example": "/elsewhere.example", "/sign-out": "/",
	} {
		got := s.stranger().post("/sign-in", "token", " "+text+"\n", "next", next).
			want(http.StatusSeeOther).Header().Get("Location")
		if got != want {
			t.Errorf("signing in for %q leads to %q, want %q", next, got, want)
		}
	}
	if next := s.stranger().get("/approvals/ap_1").find(`name="next" value="([^"]*)"`); next[0] != "/approvals/ap_1" {
		t.Errorf("the form leads to %q", next)
	}
	s.stranger().with("Sec-Fetch-Site", "cross-site").get("/approvals/ap_1").
		want(http.StatusUnauthorized, "Signed in already?")
	s.stranger().post("/sign-in?token=" + text).want(http.StatusUnauthorized)

	for _, c := range []struct {
		reply
		want string
	}{
		{s.stranger().post("/sign-in", "token", text), "; Path=/; HttpOnly; SameSite=Strict"},
		{s.stranger().post("https://localhost/sign-in", "token", text), "; Path=/; HttpOnly; Secure; SameSite=Strict"},
		{s.stranger().with("Origin", "https://localhost").post("/sign-in", "token", text),
			"; Path=/; HttpOnly; Secure; SameSite=Strict"},
		{s.signIn(text).post("/sign-out"), "=; Path=/; Max-Age=0; HttpOnly; SameSite=Strict"},
	} {
		if got := c.Header().Get("Set-Cookie"); !strings.HasSuffix(got, c.want) {
			t.Errorf("%s sets %q, want %q", c.name, got, c.want)
		}
	}
}

func TestStoreFailure(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		agent, ann, db := s.Open(), s.approver(), storetest.SQL(t, at)
		approval := pageOf(agent.Call("pay", `{}`))
		agent.Call("sms", `{"to": "1"}`).Want(acs.Allow)
		for table, paths := range map[string][]string{
			"tokens": {"/"}, "asks": {"/", "/approvals", approval, "/overview"},
			"charges": {"/budgets", "/overview"}, "reservations": {"/reservations", "/overview"},
			"records": {"/", "/sessions", timelineOf(agent), "/record?seq=1&session=" + agent.ID, "/overview"},
			"seals":   {timelineOf(agent)},
		} {
			storetest.Exec(t, db, `ALTER TABLE `+table+` RENAME TO away`)
			for _, path := range paths {
				ann.get(path).want(http.StatusServiceUnavailable, "The store cannot be reached",
					"!There are none", "!Nothing is waiting", "!No call has")
			}
			storetest.Exec(t, db, `ALTER TABLE away RENAME TO `+table)
		}
	})
}
