//go:build unix

package main

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

// prints checks that a verb prints each text, and returns all that it prints.
func (m *machine) prints(command string, texts ...string) string {
	m.t.Helper()
	out := m.run(strings.Fields(command)...)
	for _, text := range texts {
		if !strings.Contains(out, text) {
			m.t.Errorf("guardian %s lacks %q:\n%s", command, text, out)
		}
	}
	return out
}

func TestAVerbSettlesOnlyTheCallThatWasListed(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	p, _ := m.serveClaims()
	m.signIn("ann", "approver")
	s := p.session().Open()
	const order = `{"order": "o1"}`
	s.Call("pay", order).Want(acs.Allow)
	_, row, _ := strings.Cut(m.run("reservations", "list", "--state", "reserved"), "\n")
	id := strings.Fields(row)[0]
	m.prints("reservations release "+id, id+" is released")
	s.Call("pay", order).Want(acs.Allow)
	out, err := m.command("reservations", "release", id).CombinedOutput()
	if exitCode(err) != "1" || !strings.Contains(string(out), "a newer call") {
		t.Errorf("a stale answer: %v, %s", err, out)
	}
	s.Call("pay", order).Want(acs.Deny, "idempotency_duplicate")
}

func TestTheVerbsShowAllThatAnApproverWeighs(t *testing.T) {
	t.Parallel()
	m := newMachine(t, guardiantest.SQLite(t))
	p, _ := m.serveClaims()
	m.signIn("ann", "approver")
	s := p.session().Open()
	s.Step(acs.SessionStart, `{"intent": {"raw": "read", "parsed": [{"tool": "read"}], "scope_mode": "moderate",
		"parser_provenance": {"provenance_id": "i", "origin": "user_input"}}}`).Want(acs.Allow)
	target := "https://bank.example/" + strings.Repeat("folder/", 20) + "4111111111111111"
	id := idOf(s.Call("refund", `{"url": "`+target+`"}`).Want(acs.Ask))
	m.prints("approvals list", target)
	m.prints("approvals show "+id, target)
	if out := m.run("approvals", "list", "--session", s.ID+" "); !strings.Contains(out, id) {
		t.Errorf("a session's id with a space after it finds:\n%s", out)
	}
	m.prints("approvals approve "+id+" --extend refund", "extended to the tool refund")
	m.prints("approvals show "+id, "extended to the tool refund")

	list := func(word string) {
		server := p.session().Open()
		server.Metadata["x_guardian_mcp_server"] = map[string]any{"name": "mail"}
		server.Method("protocols/MCP/tools/list", `{"jsonrpc": "2.0", "id": 1, "result": {"tools": [
			{"name": "send", "description": "It `+word+` copies anyone.", "inputSchema": {}}]}}`)
	}
	list("never")
	list("always")
	out := m.prints("pins list", `words removed: "never"`, `words added:   "always"`)
	_, keep, _ := strings.Cut(out, "to keep the old one: guardian ")
	m.prints(keep + " --reason Unexplained.")
	list("seldom")
	if out, err := m.command(strings.Fields(keep)...).CombinedOutput(); exitCode(err) != "1" {
		t.Errorf("a stale answer dismissed a newer change: %v, %s", err, out)
	}
	m.prints("pins list", "ann kept the old definition", "Unexplained.")
}
