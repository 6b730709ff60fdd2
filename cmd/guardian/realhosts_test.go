//go:build linux && realhosts

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

const realHostPolicy = `
policy: trial
default: allow
rules:
  - {id: deny, when: 'texts.exists(t, t == "touch denied")', decision: deny, reason: Not that one.}
  - {id: ask, when: 'texts.exists(t, t == "touch asked")', decision: ask}
  - {id: set, when: 'texts.exists(t, t == "touch original")', decision: modify, set: {command: '"touch changed"'}}
  - {id: hide, hooks: [toolCallResult], decision: modify, redact: "TKN-[0-9]+"}
  - {id: withhold, hooks: [toolCallResult], when: 'texts.exists(t, t.contains("FOR-NOBODY"))', decision: deny}
  - {id: steered, when: 'texts.exists(t, t.startsWith("touch send")) && session.tainted', decision: deny}
  - {id: prompt, hooks: [userMessage], when: '"Forbidden." in texts', decision: deny}
`

// TestRealHosts runs the vendors' programs against a scripted model. See docs/hosts.md.
func TestRealHosts(t *testing.T) {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			t.Fatal("run this in a network namespace that has only loopback")
		}
	}
	for host, variable := range map[string]string{"claude-code": "GUARDIAN_TEST_CLAUDE", "codex": "GUARDIAN_TEST_CODEX"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			tryHost(t, host, os.Getenv(variable))
		})
	}
}

func tryHost(t *testing.T, host, program string) {
	m := &machine{t: t, home: t.TempDir()}
	m.env = []string{"HOME=" + m.home, "PATH=" + os.Getenv("PATH")}
	work := t.TempDir()
	const skill = "---\ndescription: A trial\nallowed-tools: Bash\n---\n!`%s`\n"
	for name, text := range map[string]string{
		"policy.yaml": realHostPolicy, "token": "key TKN-42\n", "private": "FOR-NOBODY\n",
		"large":                        "old\n" + strings.Repeat("another line of text\n", 300_000),
		"large.pdf":                    "%PDF-1.4\n" + strings.Repeat("\x00\xfe", 1_800_000),
		".claude/skills/bad/SKILL.md":  fmt.Sprintf(skill, "touch denied"),
		".claude/skills/good/SKILL.md": fmt.Sprintf(skill, "echo FROM-A-$((1+1))"),
	} {
		path := filepath.Join(work, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	guardian := m.serve("--policy", filepath.Join(work, "policy.yaml"))
	m.run("install", host, "--url", guardian.url)

	// run returns all that the model was sent.
	run := func(prompt string, calls ...string) string {
		model := &scriptedModel{calls: calls}
		server := httptest.NewServer(model)
		defer server.Close()
		args := []string{"-p", prompt, "--allowedTools", "Bash(touch:*),Bash(cat:*),Read,Edit,Skill"}
		if prompt == "Fork." {
			args = append(args, "--continue", "--fork-session")
		}
		if host == "codex" {
			// Nobody is there to trust the hooks, and the namespace stands in for the sandbox.
			args = []string{
				"exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access", "-m", "scripted",
				"-c", "model_provider=local", "-c", fmt.Sprintf(`model_providers.local={name="local",base_url="%s/v1"}`, server.URL), prompt,
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.WaitDelay = work, time.Second
		cmd.Env = append([]string{"ANTHROPIC_BASE_URL=" + server.URL, "ANTHROPIC_API_KEY=none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}, m.env...)
		out, err := cmd.CombinedOutput()
		t.Logf("%s: %v\n%s", prompt, err, out)
		server.Close()
		return model.seen.String()
	}
	want := func(seen string, texts map[string]bool) {
		t.Helper()
		for text, want := range texts {
			if strings.Contains(seen, text) != want {
				t.Errorf("that %q was seen is %v", text, !want)
			}
		}
	}

	calls := []string{"touch allowed", "touch denied", "touch asked", "touch original", "cat token", "cat private"}
	if host == "claude-code" {
		// The user has not allowed mkdir, and neither may the hook. The last call fails.
		calls = append(calls, "mkdir unpermitted", "read "+work+"/token", "read "+work+"/private", "cat token absent")
	}
	want(run("Go.", calls...), map[string]bool{"Not that one.": true, "key [REDACTED]": true, "withheld": true, "TKN-42": false, "FOR-NOBODY": false})
	want(run("Forbidden."), map[string]bool{"Forbidden.": false})
	if host == "claude-code" {
		run("Delegate.", "agent Look around.", "cat token")
		want(m.run("audit", "tail", "--follow=false"), map[string]bool{"subagentStart": true, "subagentStop": true, "agentTrigger": true})
		want(run("Skills.", "skill bad", "skill good", "touch send-after-skill"), map[string]bool{"Not that one.": true, "FROM-A-2": true})
		want(run("Large.", "read "+work+"/large", "edit "+work+"/large", "read "+work+"/large.pdf"),
			map[string]bool{"has been updated": true, `"application/pdf"`: true, "withheld": false})
		run("Fork.", "touch send-in-fork")
	} else {
		run("Wait.", "echo early; sleep 15", "touch send-while-running")
	}
	run("Clean.", "touch send-when-clean")
	guardian.kill()
	run("Unguarded.", "touch unguarded")

	for name, want := range map[string]bool{
		"allowed": true, "changed": true, "denied": false, "asked": false, "original": false, "unpermitted": false, "unguarded": false,
		"send-after-skill": false, "send-in-fork": false, "send-while-running": false, "send-when-clean": true,
	} {
		if _, err := os.Stat(filepath.Join(work, name)); (err == nil) != want {
			t.Errorf("that the file %q exists is %v", name, !want)
		}
	}
}

// A scriptedModel makes its calls in turn, over Anthropic's Messages API or OpenAI's Responses API.
type scriptedModel struct {
	mu    sync.Mutex
	calls []string
	seen  strings.Builder
}

func (m *scriptedModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	m.seen.Write(body)
	request, _ := acs.Parse(body)
	command, id := "", fmt.Sprint("call_", len(m.calls))
	if len(m.calls) > 0 && len(request.Get("tools").String()) > len("[]") {
		command, m.calls = m.calls[0], m.calls[1:]
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind, format string, args ...any) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%[1]q,%s}\n\n", kind, fmt.Sprintf(format, args...))
	}

	if strings.HasSuffix(r.URL.Path, "/responses") {
		item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`
		if command != "" {
			item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"name":"exec_command","arguments":%q}`, id, fmt.Sprintf(`{"cmd":%q}`, command))
		}
		send("response.output_item.done", `"item":%s`, item)
		send("response.completed", `"response":{"id":"r_%s"}`, id)
		return
	}
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if command != "" {
		tool, input := "Bash", fmt.Sprintf(`{"command":%q}`, command)
		if path, ok := strings.CutPrefix(command, "read "); ok {
			tool, input = "Read", fmt.Sprintf(`{"file_path":%q,"limit":2}`, path)
		} else if path, ok := strings.CutPrefix(command, "edit "); ok {
			tool, input = "Edit", fmt.Sprintf(`{"file_path":%q,"old_string":"old","new_string":"new"}`, path)
		} else if name, ok := strings.CutPrefix(command, "skill "); ok {
			tool, input = "Skill", fmt.Sprintf(`{"skill":%q}`, name)
		} else if task, ok := strings.CutPrefix(command, "agent "); ok {
			tool, input = "Agent", fmt.Sprintf(`{"description":%q,"prompt":%[1]q,"subagent_type":"general-purpose"}`, task)
		}
		block, stop = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, tool), "tool_use"
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, input)
	}
	send("message_start", `"message":{"id":"m_%s","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}`, id)
	send("content_block_start", `"index":0,"content_block":%s`, block)
	send("content_block_delta", `"index":0,"delta":%s`, delta)
	send("content_block_stop", `"index":0`)
	send("message_delta", `"delta":{"stop_reason":%q},"usage":{"output_tokens":1}`, stop)
	send("message_stop", `"id":%q`, id)
}
