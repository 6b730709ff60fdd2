//go:build unix

package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/pkg/acs"
)

func scrape(t *testing.T, p *process) string {
	t.Helper()
	response, err := http.Get(p.await("listening")["admin_url"].(string) + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body) // a cut page fails the checks
	return string(page)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	setPolicy := func(text string) {
		if err := os.WriteFile(filepath.Join(m.home, "policy.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	setPolicy(guardiantest.AllowAll + "  - {id: trial, tools: [forbidden], decision: ask, mode: shadow}\n")
	p := m.serve("--admin-listen", "127.0.0.1:0", "--policy", "policy.yaml", "--ocsf-file", "ocsf.jsonl")
	s := p.session()
	s.ID, s.AgentID = "MARK", "MARK"
	s.Open(func(h *acs.ClientHello) { h.Methods = append(h.Methods, "steps/MARK") })
	s.Call("MARK", `{"url": "https://mark.example"}`).Want(acs.Allow)
	s.Call("forbidden", "{}").Want(acs.Deny)
	s.Method("steps/MARK", "{}").WantRefusal(acs.CodeMethodNotFound, "")
	p.post([]byte("MARK"))
	setPolicy("policy: [")
	p.await("policy reload failed; the last good policy stays")

	page := scrape(t, p)
	for _, want := range []string{
		`guardian_decisions_total{decision="allow",hook="toolCallRequest",reason="",rule=""} 1`,
		`guardian_decisions_total{decision="deny",hook="toolCallRequest",reason="forbidden",rule="test/forbidden"} 1`,
		`guardian_rule_matches_total{decision="ask",mode="shadow",rule="test/trial"} 1`,
		`guardian_findings_total{code="new_destination"} 1`,
		`guardian_refusals_total{code="-32601",reason="method_unknown"} 1`,
		`guardian_refusals_total{code="-32700",`,
		`guardian_decision_duration_seconds_count{hook="toolCallRequest"} 2`,
		`guardian_commit_duration_seconds_count 4`,
		`guardian_policy_info{version="` + p.await("policy loaded")["version"].(string) + `"} 1`,
		`guardian_policy_reload_failures_total 1`,
		`guardian_trace_dropped_total{sink="ocsf"} 0`,
	} {
		if !strings.Contains(page, "\n"+want) {
			t.Errorf("there is no %s", want)
		}
	}
	if strings.Contains(page, "MARK") || strings.Contains(page, "mark.example") || t.Failed() {
		t.Errorf("the page should hold all of those, and no agent's text:\n%s", page)
	}

	setPolicy(guardiantest.AllowAll)
	version := p.await("policy reloaded")["version"].(string)
	if page = scrape(t, p); strings.Count(page, "guardian_policy_info{") != 1 || !strings.Contains(page, version) {
		t.Errorf("want only the version %s:\n%s", version, page)
	}
}

func TestOCSFFileIsReopenedOnHangupAndFlushedAtTheEnd(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	path := filepath.Join(m.home, "ocsf.jsonl")
	p := m.serve("--ocsf-file", "~/ocsf.jsonl")
	s := p.session().Open()
	if err := os.Rename(path, path+".1"); err != nil {
		t.Fatal(err)
	}
	_ = p.cmd.Process.Signal(syscall.SIGHUP) // if that fails, so does the wait
	p.await("policy reloaded")
	last := s.Call("Read", "{}").Want(acs.Allow)
	if err := p.stop(); err != nil {
		t.Fatal(err)
	}
	events, _ := os.ReadFile(path)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 || strings.Count(string(events), s.ID+":"+last.RequestID) != 2 {
		t.Errorf("want a private file with two events, got %v, %v:\n%s", info, err, events)
	}
}

func TestFailedSealingIsCounted(t *testing.T) {
	t.Parallel()
	at := guardiantest.SQLite(t)
	at.URL = pgtest.URL(t)
	p := newMachine(t, at).serve("--admin-listen", "127.0.0.1:0", "--checkpoint-interval", "1s")
	pgtest.Exec(t, at.URL, `ALTER TABLE guardian.seals ADD CHECK (false) NOT VALID`)
	p.session().Open()
	if p.await("sealing failed"); !regexp.MustCompile(`background_failures_total\{task="sealing"\} [1-9]`).MatchString(scrape(t, p)) {
		t.Error("the failure was not counted")
	}
}
