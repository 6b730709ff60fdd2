//go:build unix

package console_test

import (
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/door/admin"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestMain(m *testing.M) {
	defer pgtest.Cleanup()
	m.Run()
	if chromium.stop != nil {
		chromium.stop()
	}
}

const policy = `policy: shop
default: allow
rules:
  - {id: payments, tools: ["pay*"], decision: ask, reason: Payments need a person.}
  - {id: forbidden, tools: [forbidden], decision: deny}
  - {id: trial, tools: [trial, "sms*"], decision: ask, mode: shadow}
limits:
  - {id: texts, tools: ["sms*"], per: args.to, max: 2, window: 24h}
idempotency:
  - {id: once, tools: ["ship*"], key: args.order}
`

// A site is a Guardian behind the admin listener's routes.
type site struct {
	*guardiantest.Guardian
	routes http.Handler
	t      testing.TB
}

func start(t testing.TB, at store.Location, changes ...func(*guardian.Config)) *site {
	s := &site{Guardian: guardiantest.Start(t, at, policy, changes...), t: t}
	s.routes = s.routesAt("")
	return s
}

// routesAt returns the routes that the setting admin-url gives.
func (s *site) routesAt(address string) http.Handler {
	return admin.Routes(admin.Config{
		Guardian: s.Guardian.Guardian, Store: s.Store, URL: address,
		Metrics: http.NotFoundHandler(), Log: slog.New(slog.DiscardHandler),
	})
}

// answer answers the approval that has a page, without the console.
func (s *site) answer(page, approver string, answer operator.Answer) {
	s.t.Helper()
	if _, err := s.Answer(s.t.Context(), path.Base(page), approver, answer); err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) issue(name string, role token.Role) string {
	s.t.Helper()
	text, err := token.Issue(s.t.Context(), s.Store, name, role, time.Hour)
	if err != nil {
		s.t.Fatal(err)
	}
	return text
}

// A visitor sends the same headers with each request.
type visitor struct {
	*site
	header http.Header
	csrf   string
}

func (s *site) stranger() *visitor { return &visitor{site: s, header: http.Header{}} }

// signIn returns a visitor who has signed in with a token, and any more names and values.
func (s *site) signIn(text string, more ...string) *visitor {
	s.t.Helper()
	v := s.stranger()
	signedIn := v.post("/sign-in", append(more, "token", text)...).want(http.StatusSeeOther)
	cookie, _, _ := strings.Cut(signedIn.Header().Get("Set-Cookie"), ";")
	v.header.Set("Cookie", cookie)
	v.csrf = v.get("/").want(http.StatusOK).find(`name="csrf" value="(\w+)"`)[0]
	return v
}

func (s *site) approver() *visitor { return s.signIn(s.issue("ann", token.Approver)) }

// with returns a visitor who sends one more header.
func (v *visitor) with(name, value string) *visitor {
	other := &visitor{v.site, v.header.Clone(), v.csrf}
	other.header.Set(name, value)
	return other
}

func (v *visitor) get(path string) reply { return v.do(http.MethodGet, path, "") }

// post sends names and values, and the visitor's own csrf unless they have one.
func (v *visitor) post(path string, pairs ...string) reply {
	form := url.Values{"csrf": {v.csrf}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return v.with("Content-Type", "application/x-www-form-urlencoded").do(http.MethodPost, path, form.Encode())
}

func (v *visitor) do(method, path, body string) reply {
	path, _, _ = strings.Cut(path, "#")
	if strings.HasPrefix(path, "/") {
		path = "http://localhost" + path
	}
	request := httptest.NewRequest(method, path, strings.NewReader(body))
	request.Header = v.header
	r := reply{httptest.NewRecorder(), v.t, method + " " + path}
	v.routes.ServeHTTP(r.ResponseRecorder, request)
	return r
}

// follow returns what a pattern finds on a page, and on each that follows it.
func (v *visitor) follow(path, pattern string) (found []string, pages int) {
	v.t.Helper()
	for next := []string{path}; next != nil; pages++ {
		r := v.get(next[0]).want(http.StatusOK)
		found, next = append(found, r.find(pattern)...), r.find(`rel="next" href="([^"]+)"`)
	}
	return found, pages
}

type reply struct {
	*httptest.ResponseRecorder
	t    testing.TB
	name string
}

var (
	blockTag = regexp.MustCompile(`</?(td|dt|dd|li|span|strong|text|title|div|p|h\d)\b[^>]*>`)
	anyTag   = regexp.MustCompile(`<[^>]*>`)
)

// text returns what a reader sees, with single spaces.
func (r reply) text() string {
	plain := anyTag.ReplaceAllString(blockTag.ReplaceAllString(r.Body.String(), " "), "")
	return strings.Join(strings.Fields(html.UnescapeString(plain)), " ")
}

// want checks the status, and that the page has each text, or after a "!" lacks it.
func (r reply) want(status int, texts ...string) reply {
	r.t.Helper()
	page := r.text()
	if r.Code != status {
		r.t.Fatalf("%s: want status %d, got %d: %.2000s", r.name, status, r.Code, page)
	}
	for _, text := range texts {
		if sought, absent := strings.CutPrefix(text, "!"); strings.Contains(page, sought) == absent {
			r.t.Errorf("%s: want %.200q in: %.3000s", r.name, text, page)
		}
	}
	return r
}

// find returns the first group of each match in the markup.
func (r reply) find(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(r.Body.String(), -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// pageOf returns the page of the approval that an answer asks for.
func pageOf(a *guardiantest.Answer) string {
	return "/approvals/" + a.Want(acs.Ask).PolicyData.Get("approval", "id").Text()
}

func timelineOf(s *guardiantest.Session) string { return "/session?id=" + url.QueryEscape(s.ID) }

type object = map[string]any

func labelled(value any, id, origin, source string, parents ...string) object {
	label := object{"provenance_id": id, "origin": origin, "derived_from": parents}
	if source != "" {
		label["source_id"] = source
	}
	return object{"value": value, "provenance": label}
}

func result(tool, status string, outputs ...any) object {
	return object{"tool": acs.Tool{Name: tool}, "exit_status": status, "outputs": outputs}
}

// fail reports that a call has failed, which leaves it uncertain.
func fail(s *guardiantest.Session, tool string, call *guardiantest.Answer) {
	payload := result(tool, "failure")
	payload["request_id_ref"] = call.Want(acs.Allow).RequestID
	s.Step(acs.ToolCallResult, payload).Want(acs.Allow)
}

func declaring(h *acs.ClientHello) { h.ProvenanceProducer = "deterministic" }
