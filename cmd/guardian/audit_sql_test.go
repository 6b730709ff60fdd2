//go:build unix

package main

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/pgtest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// sqlPage returns the SQL of docs/sql.md by heading.
func sqlPage(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks, heading := map[string]string{}, ""
	for _, match := range regexp.MustCompile("(?m)^#+ (.*)$|(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if match[1] != "" {
			heading = match[1]
		} else {
			blocks[heading] += match[2]
		}
	}
	return blocks
}

func TestTheSQLPageUnderItsRoles(t *testing.T) {
	t.Parallel()
	owner := store.Location{Dir: t.TempDir(), URL: pgtest.URL(t)}
	newMachine(t, owner).run("migrate")
	page := sqlPage(t)
	prefix := "g" + strings.ToLower(rand.Text()) + "_" // roles belong to the whole cluster
	pgtest.Exec(t, owner.URL, strings.ReplaceAll(page["Roles"], "guardian_", prefix))
	t.Cleanup(func() {
		pgtest.Exec(t, owner.URL, strings.ReplaceAll(`DROP OWNED BY @server, @auditor, @pruner; DROP ROLE @server, @auditor, @pruner`, "@", prefix))
	})
	delete(page, "Roles")
	as := func(role, dir string) store.Location {
		address, _ := url.Parse(owner.URL)
		address.User = url.UserPassword(prefix+role, "choose one")
		return store.Location{Dir: dir, URL: address.String()}
	}
	server, auditor := newMachine(t, as("server", owner.Dir)), newMachine(t, as("auditor", t.TempDir()))
	auditor.save("policy.yaml", `
policy: p
default: allow
rules: [{id: no-wipe, tools: [wipe], decision: deny}, {id: large, tools: [refund], decision: ask}]
limits: [{id: daily, tools: [pay], per: agent.key_id, max: 4, window: 24h}]
idempotency: [{id: once, tools: [pay], key: args.order}]`)

	p := server.serve("--policy", filepath.Join(auditor.home, "policy.yaml"), "--checkpoint-interval", "100ms")
	erased, open := p.session().Open(), p.session()
	erased.Call("pay", `{"order": "o1"}`).Want(acs.Allow)
	erased.Call("refund", `{}`).Want(acs.Ask)
	erased.Step(acs.SessionEnd, `{"reason": "completed"}`).Want(acs.Allow)
	server.run("audit", "checkpoint") // so that the next seal must update a tile
	open.ID, open.AgentID = "open", "coder"
	open.Open().Call("Bash", `{"command": "a\u0000b \\u0000"}`).Want(acs.Allow)
	open.Step(acs.ToolCallResult, `{"tool": {"name": "WebFetch"}, "exit_status": "success", "outputs": [{"value": "text from the web"}]}`).Want(acs.Allow)
	open.Step(acs.MemoryStore, `{"memory_store": {"name": "notes"}, "operation": "create", "content": {"value": "a claim"}}`).Want(acs.Allow)
	open.Call("wipe", `{}`).Want(acs.Deny)
	server.run("keys", "revoke", "--force", "lost")
	if server.command("audit", "prune", "--session", erased.ID).Run() == nil {
		t.Error("the server's role erased a payload")
	}
	newMachine(t, as("pruner", t.TempDir())).run("audit", "prune", "--session", erased.ID)

	auditor.save("keys.json", server.run("keys", "public"))
	auditor.save("export", auditor.run("audit", "export")) // it must wait for the server to seal
	auditor.save("checkpoint", server.run("audit", "checkpoint"))
	for _, file := range [][]string{nil, {"--file", "export"}} {
		auditor.run(append([]string{"audit", "verify", "--complete", "--keys", "keys.json", "--checkpoint", "checkpoint"}, file...)...)
	}
	auditor.run("audit", "show", "open")
	auditor.run("audit", "tail", "--follow=false")

	reader := storetest.SQL(t, as("auditor", ""))
	for heading, want := range map[string]string{
		"Denials by rule":                    "p/no-wipe",
		"Denials by reason":                  "no-wipe",
		"One agent's day":                    "Bash,wipe",
		"Everything after an untrusted read": ",wipe",
		"Sessions that never ended":          "open",
		"What was sent":                      `a␀b \u0000`,
		"Findings":                           "request_id_ref_missing",
		"What operators did":                 "keys/revoke,audit/prune,audit/prune",
		"Has anyone touched the record?":     "",
	} {
		query := `SELECT first FROM (` + strings.TrimSuffix(page[heading], ";\n") + `) AS documented (first)`
		if got := strings.Join(storetest.Column(t, reader, query), ","); got != want {
			t.Errorf("%s: got %q, want %q", heading, got, want)
		}
		delete(page, heading)
	}
	if len(page) > 0 {
		t.Errorf("these queries are not tested: %q", page)
	}

	writer := storetest.SQL(t, as("server", ""))
	for statement, db := range map[string]*sql.DB{
		`ALTER TABLE records DISABLE TRIGGER USER`: writer,
		`DELETE FROM facts`:                        writer,
		`UPDATE records SET payload = NULL`:        reader,
		`INSERT INTO facts VALUES ('a', 'b', 'c')`: reader,
	} {
		if _, err := db.Exec(statement); err == nil || !strings.Contains(err.Error(), "42501") {
			t.Errorf("%s: got %v, want no permission", statement, err)
		}
	}
}
