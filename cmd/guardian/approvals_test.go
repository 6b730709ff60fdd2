//go:build unix

package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

const claimsPolicy = `
policy: shop
default: allow
rules: [{id: large, tools: ["refund*"], decision: ask}]
limits: [{id: texts, tools: [sms], per: agent.key_id, max: 17, window: 24h}, {id: payments, tools: [pay], max: 99}]
idempotency: [{id: once, tools: [pay], key: args.order}]
`

// serveClaims starts a Guardian with an admin listener, which m's verbs then use.
func (m *machine) serveClaims(flags ...string) (p *process, adminURL string) {
	if err := os.WriteFile(filepath.Join(m.home, "shop.yaml"), []byte(claimsPolicy), 0o600); err != nil {
		m.t.Fatal(err)
	}
	p = m.serve(append(flags, "--policy", "shop.yaml", "--admin-listen", "127.0.0.1:0")...)
	adminURL, _ = p.await("listening")["admin_url"].(string)
	m.env = append(m.env, "GUARDIAN_ADMIN_URL="+adminURL)
	return p, adminURL
}

func (m *machine) signIn(name, role string) string {
	token := strings.TrimSpace(m.run("tokens", "add", name, "--role", role))
	m.env = append(m.env, "GUARDIAN_TOKEN="+token)
	return token
}

func idOf(ask *guardiantest.Answer) string { return ask.PolicyData.Get("approval", "id").Text() }

func TestFiftyCallsRaceOverTwoProcesses(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		first, _ := m.serveClaims()
		second, _ := m.serveClaims()
		m.signIn("ann", "approver")
		race := func(session func() *guardiantest.Session, tool string, want int32) {
			var allowed atomic.Int32
			var racers sync.WaitGroup
			begin := make(chan struct{})
			for i := range 50 {
				s := session().Via([]*process{first, second}[i%2].post)
				racers.Go(func() {
					<-begin
					if a := s.Call(tool, `{"order": "o7"}`); a.Decision == acs.Allow {
						allowed.Add(1)
					} else if a.ChainHash == "" {
						t.Errorf("%s: %s", tool, a.Reasoning)
					}
				})
			}
			close(begin)
			if racers.Wait(); allowed.Load() != want {
				t.Errorf("%d calls to %s were allowed, want %d", allowed.Load(), tool, want)
			}
		}

		asker := first.session().Open()
		m.run("approvals", "approve", idOf(asker.Call("refund", `{"order": "o7"}`).Want(acs.Ask)))
		race(func() *guardiantest.Session { return asker }, "refund", 1)
		fresh := func() *guardiantest.Session { return first.session().Open() }
		race(fresh, "sms", 17)
		race(fresh, "pay", 1)
		m.run("audit", "verify")
	})
}

func TestOperatorsAnswerFromTheCommandLine(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	p, _ := m.serveClaims()
	if !strings.Contains(p.await("to sign in to the console, make a token and paste it there")["command"].(string), "tokens add") {
		t.Error("serve does not say how to sign in")
	}
	token := m.signIn("ann", "approver")
	s := p.session().Open()
	s.Metadata = map[string]any{"cwd": "/srv/shop"}
	id := idOf(s.Call("refund\x1b[2J", `{"note": "a\u202eb"}`))
	says := func(want string, args ...string) {
		t.Helper()
		if out := m.run(args...); !strings.Contains(out, want) || strings.ContainsAny(out, "\x1b\u202e") {
			t.Errorf("guardian %v lacks %q or is not inert:\n%s", args, want, out)
		}
	}
	says(id, "approvals", "list")
	says(`a\u202eb`, "approvals", "show", id)
	says("/srv/shop", "approvals", "show", id)
	says("denied", "approvals", "deny", id, "--reason", "Not today.")
	says("[]", "approvals", "list", "--json")
	if a := s.Call("refund\x1b[2J", `{"note": "a\u202eb"}`).Want(acs.Deny); !strings.Contains(a.Reasoning, "Not today.") {
		t.Error(a.Reasoning)
	}

	s.Call("pay", `{"order": "o1"}`).Want(acs.Allow)
	held := s.Call("pay", `{"order": "o1"}`).PolicyData.Get("idempotency", "id").Text()
	says("o1", "reservations", "list", "--state", "all")
	says("released", "reservations", "release", held)
	s.Call("pay", `{"order": "o1"}`).Want(acs.Allow)

	for _, twin := range []string{"Ann", "ann "} {
		if m.command("tokens", "add", twin, "--role", "approver").Run() == nil {
			t.Errorf("%q could pass for ann", twin)
		}
	}
	says("revoked", "tokens", "revoke", "ann")
	says("revoked", "tokens", "list")
	if out, err := m.command("approvals", "list").CombinedOutput(); exitCode(err) != "1" || !bytes.Contains(out, []byte("revoked")) {
		t.Errorf("with a revoked token: %v, %s", err, out)
	}
	if strings.Contains(p.log.String()+m.run("audit", "export"), token) {
		t.Error("the token was logged or stored")
	}
}

func TestTheAdminAPIKnowsWhoMayDoWhat(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		p, admin := m.serveClaims()
		expired := strings.TrimSpace(m.run("tokens", "add", "old", "--role", "approver", "--expires", "1ms"))
		sink, auditor, approver := m.signIn("gateway", "sink"), m.signIn("bob", "auditor"), m.signIn("ann", "approver")
		request := func(token, route, body, host string) (int, acs.Value) {
			method, path, _ := strings.Cut(route, " ")
			req, _ := http.NewRequest(method, admin+path, strings.NewReader(body))
			req.Host, req.Header["Authorization"] = host, []string{"Bearer " + token}
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			data, _ := io.ReadAll(resp.Body)
			value, _ := acs.Parse(data)
			return resp.StatusCode, value
		}
		s := p.session().Open()
		s.Call("sms", `{}`)
		var id string
		for i := range 5 {
			id = idOf(s.Call("refund", fmt.Sprintf(`{"n": %d}`, i)))
		}

		approve := "POST /v1/approvals/" + id + "/approve"
		for i, tc := range []struct {
			token, route, body, host string
			want                     int
		}{
			{"", "GET /v1/nothing", "", "", 401},
			{auditor, "GET /v1/nothing", "", "", 404},
			{machineSecret, approve, "", "", 401},
			{expired, approve, "", "", 401},
			{sink, "GET /v1/approvals", "", "", 403},
			{auditor, approve, "", "", 403},
			{approver, approve, "", "rebound.example", 403},
			{approver, approve, `{"resaon": "x"}`, "", 400},
			{approver, approve, strings.Repeat(" ", 200<<10), "", 413},
			{approver, "POST /v1/approvals/%00/deny", "", "", 404},
			{approver, "POST /v1/reservations/x/reconcile", "{}", "", 400},
			{auditor, "GET /v1/approvals?state=done", "", "", 400},
			{auditor, "GET /v1/budgets?limit=0", "", "", 400},
			{approver, approve, "", "localhost", 200},
			{approver, approve, "", "", 409},
		} {
			if status, body := request(tc.token, tc.route, tc.body, tc.host); status != tc.want || body.IsZero() {
				t.Errorf("case %d: %d %s, want %d", i, status, body, tc.want)
			}
		}

		seen := map[acs.Value]bool{}
		for after, more := "", true; more; more = after != "" {
			_, page := request(auditor, "GET /v1/approvals?state=pending&limit=3&after="+after, "", "")
			for _, item := range page.Get("items").Elements() {
				seen[item.Get("id")] = true
			}
			after = page.Get("next").Text()
		}
		if _, budgets := request(auditor, "GET /v1/budgets", "", ""); len(seen) != 4 || !strings.Contains(budgets.String(), `"max":"17","used":"1","window_seconds":86400`) {
			t.Errorf("%d pending, and the budgets %s", len(seen), budgets)
		}
	})
}

func TestTheWebhookIsSignedAndOutlivesARestart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		secret := []byte("a secret of 24 bytes or more")
		var attempts atomic.Int32
		bodies := make(chan []byte, 10)
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mac := hmac.New(sha256.New, secret)
			fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
			if r.Header.Get("Webhook-Signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
				t.Error("the signature does not verify")
			}
			if _, password, _ := r.BasicAuth(); password != "pw" {
				t.Error("the URL's password was not sent")
			}
			if attempts.Add(1) == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				bodies <- body
			}
		}))
		defer receiver.Close()
		m := newMachine(t, at)
		m.env = append(m.env, "GUARDIAN_WEBHOOK_URL="+strings.Replace(receiver.URL, "//", "//me:pw@", 1)+"/hidden-path", "GUARDIAN_WEBHOOK_SECRET=whsec_"+base64.StdEncoding.EncodeToString(secret))

		p, _ := m.serveClaims()
		id := idOf(p.session().Open().Call("refund\u202e <!channel> <https://x.example|here>", `{}`))
		p.await("announcing failed")
		p.kill()
		m.serveClaims("--admin-url", "https://guardian.example")
		select {
		case body := <-bodies:
			message := guardiantest.JSON(string(body))
			shown := message.Get("text").String() + message.Get("blocks").String()
			if !strings.Contains(message.Get("text").Text(), "https://guardian.example/approvals/"+id) || strings.Contains(shown, "<!") || bytes.ContainsAny(body, "<\u202e") ||
				strings.Contains(p.log.String(), "hidden-path") {
				t.Errorf("%s\n%s", body, &p.log)
			}
		case <-time.After(time.Minute):
			t.Error("it was not sent again")
		}
	})
}

func TestReplayRepeatsWhatOperatorsDid(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	m.operate()
	if out := m.run("policy", "replay", "shop.yaml"); !strings.Contains(out, "9 steps: 0 flips") {
		t.Error(out)
	}
	m.save("open.yaml", "{policy: open, default: allow}")
	if out := m.run("policy", "replay", "open.yaml"); !strings.Contains(out, "9 steps: 4 flips") {
		t.Error(out)
	}
}

func TestTheServersRoleCanDoWhatOperatorsNeed(t *testing.T) {
	t.Parallel()
	at := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	newMachine(t, at).run("migrate")
	owner, prefix := at.URL, "g"+strings.ToLower(rand.Text())+"_" // roles belong to the whole cluster
	pgtest.Exec(t, owner, strings.ReplaceAll(sqlPage(t)["Roles"], "guardian_", prefix))
	t.Cleanup(func() {
		pgtest.Exec(t, owner, strings.ReplaceAll(`DROP OWNED BY @server, @auditor, @pruner; DROP ROLE @server, @auditor, @pruner`, "@", prefix))
	})
	address, _ := url.Parse(owner)
	address.User = url.UserPassword(prefix+"server", "choose one")
	at.URL = address.String()
	newMachine(t, at).operate()
}

// operate makes a history with a grant, a refusal and a reconciliation.
func (m *machine) operate() {
	p, _ := m.serveClaims()
	m.signIn("ann", "approver")
	s := p.session().Open()
	for verb, want := range map[string]acs.Decision{"approve": acs.Allow, "deny": acs.Deny} {
		m.run("approvals", verb, idOf(s.Call("refund-"+verb, `{}`).Want(acs.Ask)))
		s.Call("refund-"+verb, `{}`).Want(want)
	}
	const order = `{"order": "o1"}`
	s.Call("sms", `{}`).Want(acs.Allow)
	s.Call("pay", order).Want(acs.Allow)
	m.run("reservations", "release", s.Call("pay", order).Want(acs.Deny).PolicyData.Get("idempotency", "id").Text())
	again := s.Call("pay", order).Want(acs.Allow)
	s.Step(acs.ToolCallResult, `{"tool": {"name": "pay"}, "request_id_ref": "`+again.RequestID+`", "exit_status": "success", "outputs": []}`).Want(acs.Allow)
	m.run("tokens", "revoke", "ann")
}
