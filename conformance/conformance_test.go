package conformance_test

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/guardian/guardian/conformance"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/observe"
	"github.com/guardian/guardian/internal/observe/trace"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/acstest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

var update = flag.Bool("update", false, "rewrite the tables in docs/conformance.md")

// equipped returns a Guardian with every profile, and all that any case needs.
func equipped(t *testing.T, at store.Location) *subject {
	events := filepath.Join(t.TempDir(), "events.jsonl")
	sinks, err := trace.Open(t.Context(), trace.Config{
		Getenv: func(string) string { return "" }, OCSFFile: events, Log: slog.New(slog.DiscardHandler), Dropped: func(string, int) {},
	})
	check(t, err)
	t.Cleanup(func() { sinks.Close(context.Background()) })
	s := serve(t, at, testPolicy, func(c *guardian.Config) { c.Trace, c.Observers = sinks.Emission(), []observe.Observer{sinks.Observe} })
	for _, algorithm := range acs.Algorithms() {
		s.addKey(t, algorithm)
	}
	s.Events = events
	return s
}

func TestGuardianPassesEveryBuiltInCase(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := equipped(t, at)
		report := run(t, s.Config, "")
		for _, result := range report.Results {
			if result.Status != conformance.Passed {
				t.Errorf("%+v", result)
			}
		}
		s.current.Load().Verify()
		documented(t, tally(report)...)
	})
}

func TestGuardianPassesThePublishedSets(t *testing.T) {
	vectors := acstest.Shared(t, "acs", "vectors")
	storetest.Each(t, func(t *testing.T, at store.Location) {
		s := serve(t, at, testPolicy)
		s.addKey(t, acs.HMACSHA256)
		s.Cases = []string{vectors}
		report := run(t, s.Config, "^(acs-|adapters-|external-|wire-)")
		for _, result := range slices.Concat(with(report, conformance.Failed), with(report, conformance.NotRun)) {
			t.Errorf("%+v", result)
		}
		documented(t, tally(report)...)
	})
}

// tally returns a row of the table of results for each set.
func tally(report *conformance.Report) (rows []string) {
	for _, t := range report.Sets {
		rows = append(rows, fmt.Sprintf("| `%s` | %d | %d | %d | %d | %d | %d |", t.Set, t.Passed, t.OtherAnswer, t.NoGuardian, t.Failed, t.NotApplicable, t.NotRun))
	}
	return rows
}

const docs = "../docs/conformance.md"

func documented(t *testing.T, texts ...string) {
	t.Helper()
	page, err := os.ReadFile(docs)
	check(t, err)
	for _, text := range texts {
		if !strings.Contains(string(page), text) {
			t.Errorf("%s must say: %s", docs, text)
		}
	}
}

func TestDocsListEveryCase(t *testing.T) {
	// With no Guardian the report lists the cases, after the one that failed.
	cases := run(t, conformance.Config{Command: []string{"no such command"}, Keys: anyKey}, "").Results[1:]
	section := func(r conformance.Result) float64 {
		n, err := strconv.ParseFloat(r.Clause, 64)
		if err != nil {
			return 100
		}
		return n
	}
	slices.SortStableFunc(cases, func(a, b conformance.Result) int {
		return cmp.Or(cmp.Compare(strings.TrimPrefix(a.Profile, acs.ProfileCore), strings.TrimPrefix(b.Profile, acs.ProfileCore)), cmp.Compare(section(a), section(b)))
	})
	var tables strings.Builder
	seen := map[string]bool{}
	for _, c := range cases {
		if seen[c.ID] || c.Title == "" || c.Clause == "" || !slices.Contains([]string{"MUST", "SHOULD", "MAY"}, c.Level) {
			t.Errorf("a case needs an id of its own, a title, a clause and a level: %+v", c)
		}
		if !seen[c.Profile] {
			fmt.Fprintf(&tables, "\n### %s\n\n| Clause | Level | Requirement | Case |\n| --- | --- | --- | --- |\n", c.Profile)
		}
		seen[c.ID], seen[c.Profile] = true, true
		fmt.Fprintf(&tables, "| %s | %s | %s | `%s` |\n", c.Clause, c.Level, c.Title, c.ID)
	}

	page, err := os.ReadFile(docs)
	check(t, err)
	const mark = "<!-- The rest is written by: go test ./conformance -run TestDocs -update -->\n"
	above, below, _ := strings.Cut(string(page), mark)
	if *update {
		check(t, os.WriteFile(docs, []byte(above+mark+tables.String()), 0o644))
	} else if below != tables.String() {
		t.Errorf("the cases in %s are out of date; see its note on writing them anew", docs)
	}
	documented(t, fmt.Sprintf("breaks %d things", len(breaks)))
}

var anyKey = []conformance.Key{{ID: "k", Secret: []byte(strings.Repeat("s", 32))}}

func TestAnyPolicyPasses(t *testing.T) {
	t.Parallel()
	for name, policy := range map[string]string{
		"the default":         "builtin:default",
		"denies everything":   "{policy: p, rules: [{id: none, hooks: ['*'], decision: deny}]}",
		"asks":                "{policy: p, default: ask}",
		"requires provenance": "{policy: p, default: allow, provenance: {required: true}}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, sqlite(t), policy, func(c *guardian.Config) { c.SkewWindow = 3 * time.Hour })
			report := run(t, s.Config, "")
			if failed := with(report, conformance.Failed); failed != nil || report.KnownPolicy || len(with(report, conformance.Passed)) < 75 {
				t.Errorf("known policy: %v; %v; failed: %+v", report.KnownPolicy, tally(report), failed)
			}
			if s.KnownPolicy = true; run(t, s.Config, "/(allow|deny)$").OK {
				t.Error("it passes for the test policy")
			}
		})
	}
}

func TestAnAgentWithNoSharedSecret(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	s.addKey(t, acs.MLDSA65)
	s.Keys = s.Keys[1:]
	report := run(t, s.Config, "")
	if failed := with(report, conformance.Failed); failed != nil || len(with(report, conformance.Passed)) < 100 {
		t.Errorf("%v; failed: %+v", tally(report), failed)
	}
}

func TestAUselessGuardianFails(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	gone := httptest.NewServer(nil)
	gone.Close()
	says := func(status int, body string) string {
		return listen(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", s.URL)
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		})
	}
	onlyGreets := func(otherwise tampering) string {
		return s.behind(t, func(c call) acs.Value {
			if c.method() == acs.MethodHello {
				return c.forward()
			}
			return otherwise(c)
		}).URL
	}
	for name, c := range map[string]struct{ url, detail string }{
		"is not there":    {gone.URL, "there was no answer"},
		"serves a page":   {says(200, "<html>\xff\x1b[2J"), "not strict JSON"},
		"says nothing":    {says(200, "{}"), "neither a result nor an error"},
		"redirects":       {says(307, "{}"), "neither a result nor an error"},
		"says too much":   {says(200, strings.Repeat(" ", 9<<20)), "over 8 MiB"},
		"has another key": {serve(t, sqlite(t), testPolicy).URL, "-32004"},
		"only greets":     {onlyGreets(func(c call) acs.Value { return c.refuse(acs.CodeInternalError) }), "-32603"},
		"drops each step": {onlyGreets(func(call) acs.Value { panic(http.ErrAbortHandler) }), "there was no answer"},
	} {
		report := run(t, conformance.Config{URL: c.url, Keys: s.Keys}, "")
		if first := report.Results[0]; report.OK || first.Status != conformance.Failed || !strings.Contains(first.Detail, c.detail) {
			t.Errorf("one that %s: OK is %v, %+v", name, report.OK, first)
		}
	}
}

func TestARunGivesUpOnSilence(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy)
	config := s.behind(t, at("steps/sessionStart", func(call) acs.Value { panic(http.ErrAbortHandler) }))
	// These are all of the level SHOULD, and silence fails them at MUST.
	report := run(t, config, "/(timestamp-within|timestamp-names-window|replay-nonce|answers-in-time)$")
	if report.OK || len(with(report, conformance.Failed)) != 3 || report.Results[3].Status != conformance.NotRun {
		t.Errorf("%+v", report)
	}

	hangs := listen(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	if report := run(t, conformance.Config{URL: hangs, Keys: anyKey, Timeout: time.Millisecond}, ""); report.Results[0].Detail != "there was no answer within 1ms" {
		t.Errorf("%+v", report.Results[0])
	}
	ctx, cancel := context.WithCancel(t.Context())
	s.Progress = func(int, int) { cancel() }
	if _, err := conformance.Run(ctx, s.Config); !errors.Is(err, context.Canceled) {
		t.Errorf("a run that was cut short gave %v", err)
	}
}

func TestWhatIsLackingIsNotRun(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy, func(c *guardian.Config) { c.Profiles = []string{acs.ProfileCore, acs.ProfileCrypto} })
	for id, want := range map[string]string{
		"replay-after-restart": "not_run: it needs a way to restart the Guardian",
		"ask-granted":          "not_run: it needs a way to approve an ask",
		"key-rotation":         "not_run: it needs a second HMAC key",
		"ml-dsa":               "not_run: it needs a key for ML-DSA-65",
		"agbom-snapshot":       "not_applicable: the Guardian does not accept acs-inspect",
	} {
		report := run(t, conformance.Config{URL: s.URL, Keys: s.Keys}, "/"+id+"$")
		if got := fmt.Sprint(report.Results[0].Status, ": ", report.Results[0].Detail); got != want || !report.OK {
			t.Errorf("%s: %s", id, got)
		}
	}
}

func TestWrongEventsAreCaught(t *testing.T) {
	t.Parallel()
	s := serve(t, sqlite(t), testPolicy, func(c *guardian.Config) { c.Trace.OCSF = true })
	const finding = `"class_uid":2004,"severity_id":4,"action_id":2,"disposition_id":2,"finding_info":{"title":"t"},"evidences":[{"api":{"operation":"conformance.deny"}}]`
	for _, c := range []struct {
		events []string
		detail string
	}{
		{[]string{finding + `,"is_alert":true`}, ""},
		{[]string{finding + `,"is_alert":false`}, "/is_alert"},
		{[]string{finding, finding}, "got 2"},
	} {
		file := filepath.Join(t.TempDir(), "events")
		config := s.behind(t, on("conformance_deny", func(x call, answer acs.Value) acs.Value {
			var lines []byte
			for _, event := range c.events {
				lines = fmt.Appendf(lines, `{%s,"metadata":{"correlation_uid":"%s:%s"}}`+"\n", event, x.session(), answer.Get("result", "request_id").Text())
			}
			_ = os.WriteFile(file, lines, 0o600) // the result would show it
			return answer
		}))
		config.Events = file
		if got := run(t, config, "/trace-deny$").Results[0]; (got.Status == conformance.Passed) != (c.detail == "") || !strings.Contains(got.Detail, c.detail) {
			t.Errorf("want %q: %+v", c.detail, got)
		}
	}
}
