package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe/metrics"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

func scrape(t *testing.T, m *metrics.Metrics) string {
	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

const failing = `
policy: p
default: allow
rules:
  - {id: broken, tools: [t], when: args.absent == 1, decision: ask}
  - {id: fine, hooks: [turnEnd], decision: allow}
  - {id: late, hooks: [turnEnd], when: 1 / (session.depth) == 1, decision: allow}
limits: [{id: spend, tools: [pay], amount: args.absent, max: 5}]
`

// An alert on rate or increase misses the event that makes its series appear.
func TestAFailureRaisesASeriesThatWasThereBefore(t *testing.T) {
	var g *guardiantest.Guardian
	m := metrics.New(func() *policy.Set { return g.Policy() })
	g = guardiantest.Start(t, guardiantest.SQLite(t), "{policy: old, default: allow}", func(c *guardian.Config) {
		c.Observers = append(c.Observers, m.Observe)
	})
	scrape(t, m)
	if err := g.SetPolicy(t.Context(), guardiantest.Policy(t, failing)); err != nil {
		t.Fatal(err)
	}
	s := g.Open()
	before := scrape(t, m)

	turnEnd := func() { s.Step(acs.TurnEnd, `{"turn_id": "1", "outcome": "completed"}`).Want(acs.Allow) }
	s.Call("t", "{}").Want(acs.Deny, "rule_error")
	s.Call("pay", "{}").Want(acs.Deny, "rule_error")
	turnEnd()
	if err := g.Store.Close(); err != nil {
		t.Fatal(err)
	}
	s.Call("t", "{}").Want(acs.Deny, "not_recorded")
	turnEnd()
	g.Session().Hello().WantRefusal(acs.CodeSessionRefused, "not_recorded")

	raised := regexp.MustCompile(`(?m)^(guardian_(?:decisions|refusals)_total.*) 1$`).FindAllStringSubmatch(scrape(t, m), -1)
	if len(raised) != 6 {
		t.Errorf("want 6 failures, got %q", raised)
	}
	for _, series := range raised {
		if !strings.Contains(before, series[1]+" 0\n") {
			t.Errorf("%s did not start at 0", series[1])
		}
	}
}

func TestEveryDocumentedRefusalAndLimitThatAnAlertReadsStartsAtZero(t *testing.T) {
	set := guardiantest.Policy(t, failing)
	page := scrape(t, metrics.New(func() *policy.Set { return set }))
	rulings, err := os.ReadFile("../../../docs/rulings.md")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		`guardian_refusals_total{code="-32000",reason="overloaded"}`,
		`guardian_overloads_total{limit="max-key-rate"}`,
		`guardian_overloads_total{limit="slh-dsa"}`,
		`guardian_decisions_total{decision="deny",hook="userMessage",reason="internal_error",rule=""}`,
		`guardian_decisions_total{decision="deny",hook="toolCallRequest",reason="rule_over_limit",rule="p/broken"}`,
	}
	rows := regexp.MustCompile(`(?m)^\| (-3200[456]) \|(.*)`).FindAllStringSubmatch(string(rulings), -1)
	if len(rows) != 3 {
		t.Fatalf("the manual has %d rows for these codes", len(rows))
	}
	for _, row := range rows {
		for _, reason := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(row[2], -1) {
			want = append(want, `guardian_refusals_total{code="`+row[1]+`",reason="`+reason[1]+`"}`)
		}
	}
	for _, series := range want {
		if !strings.Contains(page, series+" 0\n") {
			t.Errorf("there is no %s", series)
		}
	}
}
