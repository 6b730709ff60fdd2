//go:build unix

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

// checksEvidence runs `evidence check`, which must exit with code and print each text.
func (m *machine) checksEvidence(flags, code string, texts ...string) {
	m.t.Helper()
	out, err := m.command(strings.Fields("evidence check " + flags)...).CombinedOutput()
	for _, text := range append(texts, "") {
		if exitCode(err) != code || !strings.Contains(string(out), text) {
			m.t.Fatalf("evidence check %s: want exit %s and %q, got %v:\n%s", flags, code, text, err, out)
		}
	}
}

func TestEffectsOverHTTP(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		m := newMachine(t, at)
		p := m.serve("--admin-listen", "127.0.0.1:0", "--retain", "none")
		url, _ := p.await("listening")["admin_url"].(string)
		sink, approver := m.signIn("gateway", "sink"), m.signIn("ann", "approver")
		send := func(route, token, body string, status int, want string) {
			t.Helper()
			method, path, _ := strings.Cut(route, " ")
			request, _ := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body))
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			if got, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(got), want) {
				t.Errorf("%.200s: want %d %s, got %d %.2000s", body, status, want, response.StatusCode, got)
			}
		}
		const post = "POST /v1/effects"
		m.checksEvidence("", "1", "nothing_selected")

		good, bad := p.session().Open(), p.session().Open()
		effect := func(id string, a *guardiantest.Answer, target string) string {
			return fmt.Sprintf(`{"effect_id": %q, "session_id": %q, "request_id": %q, "operation": "mail.send", "target": %q, "arguments": {"to": "ann@corp.example"}}`,
				id, a.SessionID, a.RequestID, target)
		}
		mail := good.Call("mail.send", `{"to": "ann@corp.example"}`).Want(acs.Allow)
		first := effect("e1", mail, "Ann@corp.example")
		send(post, approver, first, 403, "role sink")
		send(post, sink, `[]`, 400, "1 to 1000")
		for member, cause := range map[string]string{
			`7`: "effect 2: it must be a JSON object", `{"operation": "x"}`: "are required", `{"effect_id": "a", "operation": "x", "tarrget": ""}`: "tarrget",
			`{"effect_id": "a", "operation": "x", "session_id": "\u0001operators"}`: "control character",
			`{"effect_id": "a", "operation": "x", "arguments": []}`:                 "must be an object",
			`{"effect_id": "a", "operation": "x", "arguments_digest": "abc"}`:       "64 lower-case",
			`{"effect_id": "a", "operation": "x", "observed_at": "noon"}`:           "observed_at must be an RFC 3339 time",
			`{"effect_id": 1, "operation": "x"}`:                                    "effect_id has the wrong type",
		} {
			send(post, sink, "["+first+","+member+"]", 400, cause)
		}
		send(post, sink, first, 200, `"recorded"`)
		send(post, sink, "["+first+"]", 200, `"duplicate"`)
		m.checksEvidence("", "0", "checked 1 call, 0 results and 1 effect")

		astray := effect("E1", bad.Call("mail.send", `{"to": "ann@corp.example"}`), "mallory@evil.example")
		send(post, sink, "["+effect("e1", mail, "bo@corp.example")+","+astray+"]", 409, `{"effect_id":"E1","status":"recorded"}`)
		send("GET /metrics", "", "", 200, `guardian_findings_total{code="target_changed"} 1`)
		send("GET /metrics", "", "", 200, `guardian_effects_total{sink="gateway"} 2`)
		m.checksEvidence("", "1", "gate 1, completeness: ok", "target_changed (target), stage effect, session "+bad.ID)
		m.checksEvidence("--session "+good.ID, "0")
		m.checksEvidence("--until 1h", "1", "nothing_selected")
		m.checksEvidence("--session=", "2", "is empty")
		m.checksEvidence("--json", "1", `"rule":"target_changed","gate":2,"family":"target","stage":"effect"`)
		m.checksEvidence("--junit -", "1", `<testsuites tests="2" failures="1"`)

		export := m.run("audit", "export")
		offline := newMachine(t, store.Location{})
		if err := os.WriteFile(filepath.Join(offline.home, "log"), []byte(export), 0o600); err != nil {
			t.Fatal(err)
		}
		offline.checksEvidence("--file log", "1", "gate 1, completeness: ok", "target_changed")
		offline.checksEvidence("--file log --session "+good.ID, "0")
		offline.checksEvidence("--file none", "2")
	})
}

// TestExampleSink runs the steps in the example's README, but for starting the server.
func TestExampleSink(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"sqlite3", "curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	m := newMachine(t, store.Location{Dir: t.TempDir()})
	if err := os.CopyFS(m.home, os.DirFS("../../examples/sqlite-sink")); err != nil {
		t.Fatal(err)
	}
	p := m.serve("--admin-listen", "127.0.0.1:0", "--policy", "policy.yaml")
	readme, _ := os.ReadFile(filepath.Join(m.home, "README.md"))
	_, steps, _ := strings.Cut(string(readme), "policy.yaml &\n")
	steps, _, _ = strings.Cut(steps, "```")

	cmd := exec.Command("sh", "-ec", steps)
	cmd.Dir, cmd.Env = m.home, append(m.env, "PATH="+os.Getenv("PATH"), "ACS_GUARDIAN_URL="+p.url, fmt.Sprint("GUARDIAN_ADMIN_URL=", p.await("listening")["admin_url"]))
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"effect_duplicated", "completeness: ok", "failed with 1 violation", "and 2 effects"} {
		if exitCode(err) != "1" || !strings.Contains(string(out), want) {
			t.Fatalf("want exit 1 and %q, got %v:\n%s", want, err, out)
		}
	}
}
