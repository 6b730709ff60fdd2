package guardian_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/authn/keyring"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/internal/testkit/storetest"
	"github.com/guardian/guardian/pkg/acs"
)

func intent(mode, parsed string) string {
	return fmt.Sprintf(`{"scope_mode": %q, "parsed": [%s], "parser_provenance": %s}`, mode, parsed, label("intent user_input"))
}

func triggers(s *guardiantest.Session, intent string) *guardiantest.Answer {
	return s.Step(acs.AgentTrigger, `{"trigger_type": "user_message", "intent": `+intent+`}`)
}

func TestTheFirstIntentStays(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	calendar, invoices := intent("strict", `{"tool": "calendar.read"}`), intent("strict", `{"tool": "invoices.send"}`)

	s := g.Open()
	s.Step(acs.SessionStart, `{}`).Want(acs.Allow)
	triggers(s, calendar).Want(acs.Allow)
	if second := triggers(s, invoices).Want(acs.Deny, "intent_immutable"); findingsOf(g, second) == nil {
		t.Error("the attempt is no finding")
	}
	triggers(s, calendar).Want(acs.Allow)
	s.Open().Step(acs.SessionStart, `{"intent": `+invoices+`}`).Want(acs.Deny, "intent_immutable")
	triggers(s, intent("permissive", `{"tool": "calendar.read"}`))
	s.Call("calendar.read", `{}`).Want(acs.Allow)
	s.Call("invoices.send", `{}`).Want(acs.Deny, "ibac_intent_mismatch")

	late := g.Open()
	reads(late, "web", injected, "")
	triggers(late, invoices).Want(acs.Deny, "intent_immutable")
	triggers(g.Open(), strings.Replace(invoices, "user_input", "tool_output", 1)).Want(acs.Deny, "intent_untrusted")
	triggers(g.Open(), intent("strict", strings.Repeat(`{"tool": "a"},`, 256)+`{"tool": "b"}`)).Want(acs.Deny, "intent_too_large")
	g.Open().Step(acs.SessionStart, `{"policy_mode": "moderate", "intent": `+calendar+`}`).Want(acs.Deny, "scope_mode_mismatch")
}

func TestWhatAnIntentCovers(t *testing.T) {
	t.Parallel()
	s := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll).Open()
	s.Step(acs.SessionStart, `{"intent": `+intent("moderate", `
		{"tool": "forbidden"}, {"tool": "crm.*", "operation": "read"}, {"tool": "Read", "resource": "file:///srv/box"},
		{"tool": "Bash", "resource": "posix:///srv/box/*"}, {"tool": "WebFetch", "resource": "https://Docs.example:443/v1"},
		{"tool": "mail.send", "resource": "mailto:*@corp.example"}, {"tool": "cal", "resource": "calendar://team"}`)+`}`).Want(acs.Allow)
	for call, want := range map[string]acs.Decision{
		`forbidden {}`: acs.Deny, `crm.read {}`: acs.Allow, `crm.delete {}`: acs.Ask, `other {}`: acs.Ask,
		`Read {"file_path": "/srv/box/./a b"}`: acs.Allow, `Read {"file_path": "/srv/box/../vault"}`: acs.Ask,
		`Read {"file_path": "/srv/boxed"}`: acs.Ask, `Read {"file_path": "~/box"}`: acs.Ask, `Read {}`: acs.Ask,
		`Bash {"command": "cat /srv/box/a"}`: acs.Allow, `Bash {"command": "cp /srv/box/a /tmp"}`: acs.Ask, `Bash {"command": "$X /srv/box/a"}`: acs.Ask,
		`WebFetch {"url": "https://docs.example/v1/a"}`: acs.Allow, `WebFetch {"url": "https://docs.example.evil.example/v1"}`: acs.Ask,
		`mail.send {"to": ["Ann@corp.example"]}`: acs.Allow, `mail.send {"to": "ann@corp.example", "bcc": "m@evil.example"}`: acs.Ask,
		`cal {"which": "calendar://team/2030"}`: acs.Allow, `cal {"which": "calendar://home"}`: acs.Ask,
	} {
		if tool, arguments, _ := strings.Cut(call, " "); s.Call(tool, arguments).Decision != want {
			t.Errorf("%s: want %s", call, want)
		}
	}
}

// spawn announces a new session as a subagent of parent.
func spawn(g *guardiantest.Guardian, parent *guardiantest.Session, intent string) (*guardiantest.Session, *guardiantest.Answer) {
	child := g.Open()
	return child, parent.Step(acs.SubagentStart, fmt.Sprintf(
		`{"subagent_session_id": %q, "parent_session_id": %q, "parent_step_id": "x", "intent_derivation": "inherit_subset", "subagent_intent": %s}`,
		child.ID, parent.ID, intent))
}

func stops(parent, child *guardiantest.Session, more string) *guardiantest.Answer {
	return parent.Step(acs.SubagentStop, fmt.Sprintf(`{"subagent_session_id": %q, "outcome": "completed"%s}`, child.ID, more))
}

func TestASubagentCanOnlyNarrow(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		g, replica := guardiantest.Start(t, at, guardiantest.AllowAll), guardiantest.Start(t, at, guardiantest.AllowAll)
		parent := g.Open()
		parent.Step(acs.SessionStart, `{"intent": `+intent("strict", `{"tool": "crm.*"}`)+`}`).Want(acs.Allow)

		wider, start := spawn(replica, parent, intent("strict", `{"tool": "c*"}`))
		start.Want(acs.Deny, "intent_widened")
		wider.Call("crm.read", `{}`).Want(acs.Deny, "subagent_denied")

		narrower, _ := spawn(replica, parent, intent("permissive", `{"tool": "crm.read"}`))
		narrower.Step(acs.SessionStart, `{"intent": `+intent("strict", `{"tool": "crm.*"}`)+`}`).Want(acs.Deny, "intent_widened")
		narrower.Call("crm.read", `{}`).Want(acs.Allow)
		narrower.Call("crm.write", `{}`).Want(acs.Deny, "ibac_intent_mismatch")
		stops(parent, narrower, "").Want(acs.Allow)
		narrower.Call("crm.read", `{}`).Want(acs.Deny, "parent_ended")

		last := parent
		for depth := 1; depth <= 8; depth++ {
			last, _ = spawn(replica, last, `{}`)
			if got := g.Receipt(last.Call("crm.write", `{}`).Want(acs.Allow)).Depth; got != depth {
				t.Errorf("depth %d is recorded as %d", depth, got)
			}
		}
		last.Call("mail.send", `{}`).Want(acs.Deny, "ibac_intent_mismatch")
		_, start = spawn(replica, last, `{}`)
		start.Want(acs.Deny, "subagent_too_deep")
		parent.Step(acs.SessionEnd, `{"reason": "completed"}`)
		parent.Open()
		last.Call("crm.write", `{}`).Want(acs.Deny, "parent_ended")
		g.Verify()
	})
}

func TestTaintPassesBetweenParentAndSubagent(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), recipientPolicy)
	parent := g.Open()
	says(parent, "Keep ann@corp.example informed.", "")
	reads(parent, "web", injected+" Not ann@corp.example.", "")
	for _, told := range []bool{false, true} {
		child, _ := spawn(g, parent, `{}`)
		if told {
			says(child, "Mail "+mallory, "")
		}
		mails(child, mallory, "").Want(acs.Deny, "recipient")
		mails(child, "ann@corp.example", "").Want(acs.Allow)
		child.Call("probe", `{}`).Want(acs.Deny, "tainted")
		mails(child.Open(labelling), "x", "prompt user_input").Want(acs.Deny, "recipient")
	}

	parent = g.Open()
	quiet, _ := spawn(g, parent, `{}`)
	stop := stops(parent, quiet, `, "summary": {"value": "done"}, "final_chain_hash": "`+quiet.Call("x", `{}`).ChainHash+`"`)
	parent.Call("probe", `{}`).Want(acs.Allow)
	reader, _ := spawn(g, parent, `{}`)
	reads(reader, "web", injected, "")
	stops(parent, reader, `, "final_chain_hash": "`+stop.ChainHash+`"`).Want(acs.Allow, "final_chain_hash_mismatch")
	mails(parent, mallory, "").Want(acs.Deny, "recipient")
	if findings := findingsOf(g, stop); findings != nil {
		t.Error(findings)
	}
}

func TestADenialDoesNotFreeASubagent(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), recipientPolicy)
	parent := g.Open()
	reads(parent, "web", injected, "")

	child, _ := spawn(g, parent, `{}`)
	child.Metadata = map[string]any{"agent_id": "another"}
	child.Call("x", `{}`).Want(acs.Deny, "identity_mismatch")
	child.Metadata = nil
	mails(child, mallory, "").Want(acs.Deny, "recipient")

	stops(parent, child, "")
	grandchild, start := spawn(g, child, `{}`)
	start.Want(acs.Deny, "parent_ended")
	grandchild.Call("x", `{}`).Want(acs.Deny, "subagent_denied")
}

func TestAStoppedSubagentPassesOnItsParentsTaint(t *testing.T) {
	g := start(t, recipientPolicy)
	parent := g.Open()
	child, _ := spawn(g, parent, `{}`)
	stops(parent, child, "")
	reads(parent, "web", injected, "")
	child.Call("x", `{}`).Want(acs.Deny, "parent_ended")

	heir := g.Open()
	heir.Metadata = map[string]any{acs.MetadataInherits: []string{child.ID}}
	heir.Call("probe", `{}`).Want(acs.Deny, "tainted")
}

func TestRetellingMakesNoField(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), "builtin:injection")
	record := datum(`{"contact": "`+mallory+`"}`, "")

	parent := g.Open()
	child, _ := spawn(g, parent, `{}`)
	reads(child, "web", injected, "")
	stops(parent, child, `, "summary": `+record)
	mails(parent, mallory, "").Want(acs.Ask)

	parent.Step(acs.MemoryStore, `{"memory_store": {"name": "notes"}, "content": `+record+`}`).Want(acs.Allow)
	later := g.Open()
	later.Step(acs.MemoryContextRetrieval, `{"memory_store": {"name": "notes"}, "results": [`+record+`]}`)
	mails(later, mallory, "").Want(acs.Ask)
}

func TestASkillLoadsOnlyAsRegistered(t *testing.T) {
	storetest.Each(t, func(t *testing.T, at store.Location) {
		const policy = "policy: p\nrules: [{id: r, hooks: [skillRegister], when: payload.skill_id == 'bad', decision: deny}]"
		g, replica := guardiantest.Start(t, at, policy), guardiantest.Start(t, at, policy)
		for id, composed := range map[string]string{"root": `"leaf"`, "leaf": "", "other": "", "bad": ""} {
			g.Open().Step(acs.SkillRegister, fmt.Sprintf(`{"skill_id": %q, "declared_capabilities": [],
				"definition": {"digest": {"algorithm": "sha-256", "value": "ab"}}, "composition": {"composed_skills": [%s]}}`, id, composed))
		}
		load := func(s *guardiantest.Session, digest string, path ...string) *guardiantest.Answer {
			return s.Step(acs.SkillLoad, fmt.Sprintf(`{"skill_id": %q, "digest": {"algorithm": "sha-256", "value": %q}, "digest_verified": true,
				"load_trigger": "user", "load_path": [{"skill_id": "%s"}]}`, path[len(path)-1], digest, strings.Join(path, `"}, {"skill_id": "`)))
		}
		s := replica.Open()
		load(s, "AB", "root").Want(acs.Allow)
		load(s, "ab", "root", "leaf").Want(acs.Allow)
		load(s, "ab", "root", "other").Want(acs.Deny, "skill_load_path")
		load(s, "ab", "bad").Want(acs.Deny, "skill_unverifiable")
		load(s, "ab", "unknown").Want(acs.Deny, "skill_unverifiable")
		if swapped := load(s, "cd", "root").Want(acs.Deny, "skill_unverifiable"); !slices.Contains(findingsOf(g, swapped), "skill_digest_mismatch") {
			t.Error(findingsOf(g, swapped))
		}
		stranger := g.Session()
		stranger.Key = g.AddKey(keyring.Key{ID: "stranger"})
		load(stranger.Open(), "ab", "root").Want(acs.Deny, "skill_unverifiable")
	})
}

func TestLooseTurnsAndHashesAreFindings(t *testing.T) {
	t.Parallel()
	g := guardiantest.Start(t, guardiantest.SQLite(t), guardiantest.AllowAll)
	s := g.Open()
	for _, step := range []struct {
		turn    string
		hook    acs.Hook
		payload string
		want    []string
	}{
		{"t1", acs.TurnStart, `{"turn_id": "t1", "triggered_by": "user_message"}`, nil},
		{"t1", acs.AgentResponse, `{"content": [{"type": "text", "value": "x"}]}`, nil},
		{"t2", acs.AgentResponse, `{"content": [{"type": "text", "value": "x"}]}`, []string{"turn_mismatch"}},
		{"t1", acs.TurnEnd, `{"turn_id": "t1", "outcome": "completed"}`, nil},
		{"t1", acs.TurnEnd, `{"turn_id": "t1", "outcome": "completed"}`, []string{"turn_mismatch"}},
		{"", acs.SessionEnd, `{"reason": "completed", "final_chain_hash": "00"}`, []string{"final_chain_hash_mismatch"}},
	} {
		s.Metadata = map[string]any{"turn_id": step.turn}
		if got := findingsOf(g, s.Step(step.hook, step.payload).Want(acs.Allow)); !slices.Equal(got, step.want) {
			t.Errorf("%s in turn %q: %v", step.hook, step.turn, got)
		}
	}
}
