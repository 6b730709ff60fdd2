package hook_test

import (
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

const workspacePolicy = `
policy: test
default: allow
rules:
  - {id: outside, when: 'paths.exists(p, !p.workspace)', decision: deny, reason: Outside.}
  - {id: project, tools: [Project], when: 'agent.project != args.is', decision: deny, reason: Outside.}
`

// A machine is a home folder with a hook. Its tests set the environment, so they run alone.
type machine struct {
	t     *testing.T
	home  string
	setup hook.Setup
}

func newMachine(t *testing.T, policy string) *machine {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("HOME", home)
	for _, name := range []string{"CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME"} {
		t.Setenv(name, "")
	}
	g := guardiantest.Start(t, guardiantest.SQLite(t), policy)
	server := httptest.NewServer(answering(func(message []byte) []byte { return g.Raw(message) }))
	t.Cleanup(server.Close)
	client := func() (*acs.Client, error) { return &acs.Client{URL: server.URL, Key: g.Key}, nil }
	return &machine{t, home, hook.Setup{Dir: t.TempDir(), Client: client}}
}

func (m *machine) path(name string) string { return filepath.Join(m.home, name) }

func (m *machine) write(name, text string) {
	m.t.Helper()
	if err := os.MkdirAll(filepath.Dir(m.path(name)), 0o700); err != nil {
		m.t.Fatal(err)
	}
	if err := os.WriteFile(m.path(name), []byte(text), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) git(line string) {
	m.t.Helper()
	cmd := exec.Command("git", strings.Fields("-c user.name=a -c user.email=a@example.com "+line)...)
	cmd.Dir = m.home
	if out, err := cmd.CombinedOutput(); err != nil {
		m.t.Fatalf("git %s: %v: %s", line, err, out)
	}
}

// send returns the answer to an event in a folder of the home.
func (m *machine) send(h *hook.Host, cwd string, event map[string]any) string {
	event["session_id"], event["cwd"] = session, m.path(cwd)
	text, _ := json.Marshal(event)
	return h.Run(m.t.Context(), strings.NewReader(string(text)), m.setup).Stdout
}

func toolCall(tool string, input map[string]any) map[string]any {
	return map[string]any{"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": input}
}

// want checks which of the space-separated paths are in the workspace, as seen from cwd.
func (m *machine) want(h *hook.Host, cwd, inside, outside string) {
	m.t.Helper()
	for paths, want := range map[string]string{inside: "", outside: "Outside."} {
		for path := range strings.FieldsSeq(paths) {
			event := toolCall("Bash", map[string]any{"command": "rm " + path})
			if h == hook.Cursor {
				event["hook_event_name"] = "preToolUse"
				event["workspace_roots"] = []string{m.path("shop"), m.path("docs")}
			}
			got := m.send(h, cwd, event)
			if strings.Contains(got, "deny") != (want != "") || !strings.Contains(got, want) {
				m.t.Errorf("%s in %s: rm %s: got %q, want %q", h.Name, cwd, path, got, want)
			}
		}
	}
}

func TestWorkspaceDoesNotFollowTheShell(t *testing.T) {
	for _, h := range hook.Hosts {
		m := newMachine(t, workspacePolicy)
		switch h {
		case hook.ClaudeCode:
			t.Setenv("CLAUDE_PROJECT_DIR", m.path("shop"))
		case hook.Codex:
			t.Setenv("CLAUDE_PROJECT_DIR", m.path("mail")) // of the agent that started it
			m.send(h, "shop", map[string]any{"hook_event_name": "SessionStart"})
		case hook.Cursor:
			m.want(h, "shop", "../docs/a ~/.cursor/plans/a", "")
		}
		m.want(h, "shop/web", "a ../dist ~/shop/dist", "../../notes.txt ../../shop2/a")
		m.want(h, "", "shop/a", "notes.txt")
		m.want(h, "mail", "../shop/a", "inbox")
	}
}

func TestWorktreesBelongToTheWorkspace(t *testing.T) {
	m, h := newMachine(t, workspacePolicy), hook.Codex
	m.git("init -q shop")
	m.git("-C shop commit -q --allow-empty -m first")
	m.git("-C shop worktree add -q ../fix")
	m.want(h, "fix/web", "../a ~/shop/a", "~/later/a")
	if got := m.send(h, "fix", toolCall("Project", map[string]any{"is": m.path("shop")})); got != "" {
		t.Errorf("the project is not the main worktree: %s", got)
	}

	m.git("-C shop worktree add -q ../later")
	m.write("shop/.git/worktrees/forged/gitdir", m.path("mail/.git"))
	m.git("init -q mail")
	m.want(h, "mail", "~/later/a", "a")
}

func TestRepositoryAboveTheProjectDoesNotWidenIt(t *testing.T) {
	m, h := newMachine(t, workspacePolicy), hook.Codex
	m.git("init -q .") // dotfiles
	m.want(h, "work/shop", "a", "../a ~/a")
	m.git("init -q work")
	m.want(h, "work/shop", "a", "../a")
}

func TestHomeIsNoProject(t *testing.T) {
	m := newMachine(t, workspacePolicy)
	m.want(hook.ClaudeCode, "", "~/.claude/plans/a.md", "notes.txt")
	m.want(hook.ClaudeCode, "mail", "", "inbox")
	if got := m.send(hook.ClaudeCode, "", toolCall("Project", map[string]any{"is": ""})); got != "" {
		t.Errorf("there is a project: %s", got)
	}
}

func TestOnlyTheUserAddsFolders(t *testing.T) {
	m, h := newMachine(t, workspacePolicy), hook.ClaudeCode
	m.write(".claude/settings.json", "\uFEFF"+`{"permissions": {"additionalDirectories": ["~/lib", "~", "/"]}}`)
	m.write("shop/.claude/settings.local.json", `{"permissions": {"additionalDirectories": ["../docs/"]}}`)
	m.want(h, "shop", "../lib/a ../docs/a ~/.claude/plans/a.md", "../a /a ../api/a ~/.claude/a")

	m.write("shop/.claude/settings.json", `{"permissions": {"additionalDirectories": ["../mail"]}}`)
	for folder, source := range map[string]string{"api": "slash_command", "photos": "register_repo_root"} {
		event := map[string]any{"hook_event_name": "DirectoryAdded", "directory": m.path(folder), "source": source}
		m.send(h, "shop", event)
	}
	m.want(h, "shop", "../api/a", "../mail/a ../photos/a")
}
