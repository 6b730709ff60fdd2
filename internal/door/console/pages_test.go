//go:build unix

package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/authn/token"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

const listedSession = `<code title="([^"]*)"`

func TestSessionFilters(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		now := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
		clock := func() time.Time { return now }
		s := start(t, at, func(c *guardian.Config) { c.Now = clock })
		other := s.AddKey(keyring.Key{ID: "other"})
		if err := s.Ring.Refresh(t.Context()); err != nil {
			t.Fatal(err)
		}
		open := func(id, agent string, key *acs.Key) *guardiantest.Session {
			now = now.Add(time.Hour)
			session := s.Session()
			session.ID, session.AgentID, session.Key, session.Now = id, agent, key, clock
			return session.Open()
		}
		open("..", "one", s.Key).Call("forbidden", `{}`).Want(acs.Deny)
		ended := open("a/b?c#d", "two", other)
		ended.Call("pay", `{}`).Want(acs.Ask)
		ended.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow)
		ended.Call("late", `{}`).Want(acs.Deny, "session_ended")
		reopened := open("é ü", "two", s.Key)
		reopened.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow)
		reopened.Open().Call("read", `{}`).Want(acs.Allow)

		ann := s.approver()
		for query, want := range map[string][]string{
			"": {"é ü", "a/b?c#d", ".."}, "agent_id=two": {"é ü", "a/b?c#d"}, "key_id=other": {"a/b?c#d"},
			"tool=forbidden": {".."},
			"decision=deny":  {"a/b?c#d", ".."}, "decision=deny&tool=pay": nil, "state=ended": {"a/b?c#d"},
			"state=open":             {"é ü", ".."},
			"since=2026-03-01T11:00": {"é ü", "a/b?c#d"}, "until=2026-03-01T11:00:00Z": {".."},
			"since=2026-03-01T10:30&until=2026-03-01T11:30": {"a/b?c#d"},
			"until=2026-03-01": nil, "agent_id=%00%ff": nil,
			"rule=shop/payments": {"a/b?c#d"}, "rule=payments&mode=shadow": nil,
			"tool=+forbidden%09&state=open+": {".."},
		} {
			if got, _ := ann.follow("/sessions?"+query, listedSession); !slices.Equal(got, want) {
				t.Errorf("%q lists %q, want %q", query, got, want)
			}
		}
		for i, link := range ann.get("/sessions").find(`href="(/session\?[^"]*)"`) {
			ann.get(link).want(http.StatusOK, "Session "+[]string{"é ü open", "a/b?c#d ended", ".. open"}[i])
		}
		ann.get("/sessions/"+url.PathEscape(ended.ID)).want(http.StatusOK, "Call late deny")

		for _, path := range []string{"/steps?after=x", "/steps?mode=x", "/sessions?decision=no",
			"/sessions?state=x", "/sessions?since=soon", "/sessions?after=x", "/session?id=..&after=-1",
			"/record?seq=x", "/overview?period=1y", "/approvals?state=x", "/sessions?agent_id=%zz"} {
			ann.get(path).want(http.StatusBadRequest)
		}
		for _, path := range []string{"/session", "/session?id=%00%ff", "/session?id=..&after=2",
			"/record?session=..", "/record?session=..&seq=3", "/approvals/%00", "/nowhere"} {
			ann.get(path).want(http.StatusNotFound)
		}
	})
}

func TestPaging(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		at.Scratch = true
		s := start(t, at)
		const n = 52
		busy := s.Open()
		for i := range n {
			agent := s.Open()
			busy.Call("pay", fmt.Sprintf(`{"n": %d}`, i)).Want(acs.Ask)
			agent.Call("sms", fmt.Sprintf(`{"to": "%d"}`, i)).Want(acs.Allow)
			fail(agent, "ship", agent.Call("ship", fmt.Sprintf(`{"order": "%d"}`, i)))
		}
		ann, api := s.approver(), s.stranger().with("Authorization", "Bearer "+s.issue("aud", token.Auditor))
		distinct := func(path string, found []string, want int) {
			t.Helper()
			if len(found) != want || len(slices.Compact(slices.Sorted(slices.Values(found)))) != want {
				t.Errorf("%s lists %q, want %d distinct items", path, found, want)
			}
		}
		for _, c := range []struct {
			path, pattern string
			items, pages  int
		}{
			{"/", `<article class="card step" id="(\w+)"`, n, 6},
			{"/approvals?state=pending", `href="/approvals/(\w+)"`, n, 2},
			{"/sessions", listedSession, n + 1, 2},
			{"/sessions?tool=sms", listedSession, n, 2},
			{"/steps?rule=payments", `href="/record\?([^"]+)"`, n, 2},
			{timelineOf(busy), `<li id="r(\d+)"`, n + 1, 2},
			{"/budgets", `shop/texts</bdi></code> <bdi dir="ltr">(\d+)`, n, 2},
			{"/reservations", `action="/reservations/(\w+)"`, n, 2},
		} {
			found, pages := ann.follow(c.path, c.pattern)
			if distinct(c.path, found, c.items); pages != c.pages {
				t.Errorf("%s has %d pages, want %d", c.path, pages, c.pages)
			}
		}
		ann.get("/overview").want(http.StatusOK, "The fullest of 52", "More uncertain calls")

		// A session that goes on while the API is read is still listed once.
		for _, c := range []struct {
			path, pattern string
			items         int
		}{
			{"/v1/sessions/" + busy.ID + "/records?limit=7", `"seq":(\d+)`, n + 1},
			{"/v1/sessions?limit=1", `"session_id":"([^"]+)"`, n + 1},
		} {
			var found []string
			for next := []string{""}; next != nil; {
				r := api.get(c.path + "&after=" + next[0]).want(http.StatusOK)
				if found, next = append(found, r.find(c.pattern)...), r.find(`"next":"([^"]+)"`); len(found) == 1 {
					busy.Call("read", `{}`).Want(acs.Allow)
				}
			}
			distinct(c.path, found, c.items)
		}
		for path, status := range map[string]int{
			"/v1/sessions?after=x": 400, "/v1/sessions?limit=0": 400, "/v1/sessions?since=x": 400,
			"/v1/sessions/" + busy.ID + "/records?after=x": 400, "/v1/sessions/%2E%2E/records": 404,
		} {
			api.get(path).want(status, `"error"`)
		}
		api.get("/v1/sessions?agent_id=nobody").want(http.StatusOK, `{"items":[]}`)
		api.get("/v1/sessions/"+busy.ID+"/records?after=1&limit=1").
			want(http.StatusOK, `"arguments":{"n":{"value":0}}`, `"decision":"ask"`)
	})
}

// grow copies the record with the ID 2 into sessions of 20 records each.
func grow(t testing.TB, at store.Location, n int) {
	copied := "recorded_at, hash, receipt, payload"
	if at.URL == "" {
		copied += ", format" // SQLite refuses a record without one.
	}
	storetest.Exec(t, storetest.SQL(t, at), fmt.Sprintf(`
		WITH RECURSIVE copies (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM copies WHERE i + 1 < %d)
		INSERT INTO records (session_id, seq, %s)
		SELECT 'copy ' || (i / 20), i %% 20 + 1, %[2]s FROM copies, records WHERE id = 2`, n, copied))
}

func TestBounds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		agent := s.Open()
		agent.Call("read", `{}`).Want(acs.Allow)
		agent.Call("forbidden", `{}`).Want(acs.Deny)
		ann := s.approver() // her token's record must not be among those that are copied
		grow(t, at, 25_000)
		// On a slow machine it reads fewer. Either way it counts what it says, and not the denial.
		overview := ann.get("/overview").want(http.StatusOK, "cover only the latest")
		overview.want(http.StatusOK, "allow "+overview.find(`latest ([\d,]+) records`)[0]+" modify", "deny 0")
		next := ann.get("/sessions?decision=deny").
			want(http.StatusOK, "searched back only to", "!There are none").find(`rel="next" href="([^"]+)"`)
		if found, _ := ann.follow(next[0], listedSession); !slices.Equal(found, []string{agent.ID}) {
			t.Errorf("the search goes on to find %q", found)
		}
	})
}

func BenchmarkMillionRecords(b *testing.B) {
	for name, database := range map[string]func(testing.TB) string{
		"sqlite": func(testing.TB) string { return "" }, "postgres": pgtest.URL} {
		b.Run(name, func(b *testing.B) {
			at := store.Location{Dir: b.TempDir(), URL: database(b)}
			s := start(b, at)
			s.Open().Call("pay", `{"to": "someone"}`).Want(acs.Ask)
			ann := s.approver()
			grow(b, at, 1_000_000)
			for _, path := range []string{"/", "/overview", "/sessions", "/sessions?tool=none",
				"/sessions?state=ended", "/sessions?until=2020-01-01", "/session?id=copy+7"} {
				b.Run(path[1:], func(b *testing.B) {
					for b.Loop() {
						ann.get(path).want(http.StatusOK)
					}
				})
			}
		})
	}
}

func TestChainStatus(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := start(t, at)
		ann, db := s.approver(), storetest.Tamper(t, at)
		for statement, want := range map[string]string{
			`UPDATE records SET payload = payload`: "The chain is whole from record 1 to 4 of 4, but not sealed yet",
			`UPDATE records SET payload = receipt`: "broken at record 3: the payload does not match",
			`UPDATE records SET receipt = hash`:    "broken at record 3: the receipt does not match its hash",
			`DELETE FROM records`:                  "broken at record 3: it is missing",
		} {
			agent := s.Open()
			for range 3 {
				agent.Call("read", `{}`).Want(acs.Allow)
			}
			storetest.Exec(t, db, statement+` WHERE session_id = $1 AND seq = 3`, agent.ID)
			ann.get(timelineOf(agent)).want(http.StatusOK, want, "4 Call read allow")
		}
	})
}

func TestOverview(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		var age time.Duration
		clock := func() time.Time { return time.Now().Add(-age) }
		s := start(t, at, func(c *guardian.Config) { c.Now = clock })
		age = 50 * time.Hour
		agent, ann := s.Session(), s.approver()
		agent.Now = clock
		agent.Open().Call("pay", `{}`).Want(acs.Ask)
		age = 0
		for _, tool := range []string{"forbidden", "forbidden", "trial", "sms", "sms", "sms"} {
			agent.Call(tool, `{"to": "bo"}`)
		}
		fail(agent, "ship", agent.Call("ship", `{"order": "A-1"}`))

		// The third text was over its limit, which no shadow rule would have changed.
		form := ann.get("/overview").want(http.StatusOK,
			"allow 5 modify 0 ask 0 defer 0 deny 3",
			"Noisiest rules shop/forbidden deny 2 shop/texts deny 1 What", "Asked 0", "!only the latest",
			"done 3 steps answered allow would have been ask shop/trial ask would have changed 3 answers 4",
			"shop/texts bo in 24 hours 2 of 2", "key A-1 of shop/once",
		).find(`action="(/reservations/\w+)"`)[0]
		ann.get("/overview?period=7d").want(http.StatusOK, "ask 1 defer", "shop/payments ask 1",
			"Asked 1 Answered 0", "1 expired unanswered")

		agent.Call("ship", `{"order": "A-1"}`).Want(acs.Deny, "idempotency_duplicate")
		ann.post(form).want(http.StatusBadRequest, "yes or no")
		place := ann.post(form, "happened", "no", "reason", "Not in the ledger.").want(http.StatusSeeOther).
			Header().Get("Location")
		ann.get(place).want(http.StatusOK, "Reconciliation", "Not in the ledger.", "By ann")
		ann.post(form, "happened", "yes").want(http.StatusConflict)
		agent.Call("ship", `{"order": "A-1"}`).Want(acs.Allow)
	})
}

func TestALaterPageThatHasEmptiedShowsTheFirst(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	s.backlog()
	s.Open().Call("sms", `{"to": "bo"}`).Want(acs.Allow)
	ann := s.approver()
	for _, path := range []string{"/", "/approvals", "/pins", "/reservations", "/budgets"} {
		ann.get(path+"?after=zzz").want(http.StatusOK, "!Nothing is waiting", "!There are none", "!No call has")
	}
}

func TestAnOpenInboxIsBounded(t *testing.T) {
	t.Parallel()
	s := start(t, guardiantest.SQLite(t))
	s.backlog()
	ann := s.approver()
	page := ann.get("/?"+strings.Repeat("shown=ap_gone&", 49)).want(http.StatusOK, "More asks have arrived")
	if asks := page.find(`<(article) `); len(asks) != 1 {
		t.Errorf("%d asks were added to 49", len(asks))
	}
	ann.get("/?" + strings.Repeat("shown=ap_gone&", 51)).want(http.StatusBadRequest)
}
