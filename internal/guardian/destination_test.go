//go:build unix

package guardian_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// padding is more URLs of a known host than are analysed.
func padding() string {
	var b strings.Builder
	for i := range 4200 {
		fmt.Fprintf(&b, `"https://a.example/%d",`, i)
	}
	return b.String()
}

func TestNewDestinations(t *testing.T) {
	policy := rules(`
  - {id: wary, tools: [upload], when: '"new_destination" in findings', decision: deny}
  - {id: reroute, tools: [proxied], decision: modify, set: {url: '"https://proxy.example/"'}}`)
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g, replica := guardiantest.Start(t, at, policy), guardiantest.Start(t, at, policy)
		call := func(s *guardiantest.Session, tool, arguments string, decision acs.Decision, want string) {
			t.Helper()
			var got []string
			for _, finding := range g.Receipt(s.Call(tool, arguments).Want(decision)).Findings {
				if finding.Code == "new_destination" {
					got = append(got, finding.Detail)
				}
			}
			equal(t, "new in "+arguments, strings.Join(got, " "), want)
		}
		const a = `{"url": "https://a.example/x"}`
		s := g.Open()
		call(s, "upload", a, acs.Deny, "a.example")
		call(s, "proxied", a, acs.Modify, "a.example")
		call(s, "fetch", a, acs.Allow, "a.example")
		call(s, "upload", `{"url": "http://A.example.:81/y"}`, acs.Allow, "")
		call(replica.Open(), "upload", a, acs.Allow, "")
		call(s, "Bash", `{"command": "curl https://a.example https://b.example"}`, acs.Allow, "b.example")
		call(s, "mail", `{"to": ["Ann@a.example", "bo@a.example"]}`, acs.Allow, "ann@a.example bo@a.example")
		call(s, "mail", `{"to": "ann@a.example, cy@a.example"}`, acs.Allow, "cy@a.example")
		call(s, "mail", `{"to": "ann@a.example", "cc": "di@a.example", "bcc": ["ed@a.example"]}`, acs.Allow, "di@a.example ed@a.example")
		call(s, "pay", `{"card": "4111111111111111"}`, acs.Allow, "[REDACTED]1111")
		call(s, "upload", `{"file_path": "/tmp/x"}`, acs.Allow, "")

		s.Call("upload", `{"urls": [`+padding()+`"https://z.example"]}`).Want(acs.Deny, "wary")

		otherAgent, otherKey, successor := g.Session(), g.Session(), g.Session()
		otherAgent.AgentID, otherKey.Key = "other", g.AddKey(keyring.Key{ID: "other"})
		successor.Key = g.AddKey(keyring.Key{ID: "next", Succeeds: []string{g.Key.ID()}})
		call(otherAgent.Open(), "upload", a, acs.Deny, "a.example")
		call(otherKey.Open(), "upload", a, acs.Deny, "a.example")
		call(successor.Open(), "upload", a, acs.Allow, "")

		// What a replica has read once, it does not ask the store about again.
		storetest.Exec(t, storetest.Tamper(t, at), "DELETE FROM claims")
		call(s, "upload", a, acs.Allow, "")
		call(s, "upload", `{"url": "https://b.example"}`, acs.Deny, "b.example")
	})
}

func TestADestinationThatTheUserConfirmedIsKnown(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), rules(`
  - {id: first, when: '"new_destination" in findings', decision: ask}`))
	local := g.AddKey(keyring.Key{ID: "local", Ask: keyring.AskLocal})
	for _, c := range []struct {
		key    *acs.Key
		status string
		want   acs.Decision
	}{
		{local, "success", acs.Allow},
		{local, "blocked", acs.Ask},
		{local, "failure", acs.Ask},
		{g.Key, "success", acs.Ask}, // it ran, though no approver had answered
	} {
		s := g.Session()
		s.Key = c.key
		to := fmt.Sprintf(`{"to": "%s@a.example", "bcc": "%[1]s@b.example"}`, c.status)
		asked := s.Open().Call("mail", to).Want(acs.Ask)
		s.Step(acs.ToolCallResult, fmt.Sprintf(`{"tool": {"name": "mail"}, "request_id_ref": %q, "exit_status": %q, "outputs": []}`,
			asked.RequestID, c.status))
		s.Call("mail.again", to).Want(c.want)
	}
}

func TestRulesDoNotReadTheStore(t *testing.T) {
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, guardiantest.AllowAll, func(c *guardian.Config) {
		c.Inspect = func(in *policy.Input) {
			db := storetest.Tamper(t, at)
			storetest.Exec(t, db, "ALTER TABLE claims RENAME TO away")
			equal(t, "an unknown destination is new", in.AnyNew([]string{"a.example"}), true)
			storetest.Exec(t, db, "ALTER TABLE away RENAME TO claims")
		}
	})
	g.Open().Call("fetch", `{"url": "https://a.example"}`).Want(acs.Allow)
}
