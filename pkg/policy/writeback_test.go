package policy_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/policy"
)

// withStandIn puts a stand-in for each § in text, and its regular expression for each ¤.
var withStandIn = strings.NewReplacer("§", "[REDACTED]", "¤", `\[REDACTED\]`).Replace

func TestToolsThatWriteAStandIn(t *testing.T) {
	t.Parallel()
	for want, calls := range map[bool][]string{
		true: {
			`Write {"file_path": ".env", "content": "A=1\nTOKEN=§\n"}`,
			`Write {"file_path": "a.yaml", "content": "@@\n- §\n"}`,
			`Write {"file_path": "log", "content": "[REDACTED: 3 MiB were cut]"}`,
			`Edit {"file_path": "a", "old_string": "A=1", "new_string": "A=2\nB=§"}`,
			`Edit {"file_path": "a", "old_string": "A=1 §", "new_string": "A=2 §"}`,
			`MultiEdit {"file_path": "a", "edits": [{"old_string": "a", "new_string": "§"}]}`,
			`NotebookEdit {"notebook_path": "a", "new_source": "key = '§'"}`,
			`str_replace_editor {"command": "create", "path": "a", "file_text": "§"}`,
			`apply_patch {"command": "*** Begin Patch\n*** Add File: a\n+T=§\n*** End Patch"}`,
			`replace_in_file {"path": "a", "diff": "<<<<<<< SEARCH\na\n=======\n - §\n>>>>>>> REPLACE"}`,
			`mcp__fs__edit_file {"path": "a", "edits": [{"oldText": "a", "newText": "§"}]}`,
			`mcp__search__write_file {"path": "a", "content": "§"}`,
			`mcp__fs__write_file {"path": "plan.md", "content": "§"}`,
			`mcp__git__push_files {"files": [{"path": "a", "content": "§"}]}`,
			`mcp__git__update_issue {"body": "§"}`,
			`mcp__billing__update_plan {"id": 1, "webhook_secret": "§"}`,
			`mcp__kv__put {"value": {"search": {"key": "§"}}}`,
			`mcp__kv__put {"search_api_key": "§"}`,
			`mcp__kv__put {"tokens": {"§": "ada"}}`,
			`mcp__app__agent_create_file {"path": "a", "content": "§"}`,
			`mcp__app__configure_agent {"key": "§"}`,
			`mcp__app__frobnicate {"description": "§"}`,
			`mcp__db__query {"sql": "UPDATE hooks SET token = '§' WHERE id = 1"}`,
			`mcp__py__run_code {"code": "open('a', 'w').write('T=§')"}`,
			`fetch {"url": "https://a.example", "method": "PUT", "body": "t=%5BREDACTED%5D"}`,
			`shell {"command": ["bash", "-lc", "echo § > a"]}`,
			`run {"command": "git", "args": ["config", "a.token", "§"]}`,
			`PowerShell {"command": "Set-Content a 'T=§'"}`,
			`PowerShell {"command": "@'\nT=§\n'@ | Out-File a"}`,
			`PowerShell {"command": "(Get-Content a) -replace 'x', '§' | Set-Content a"}`,
		},
		false: {
			`Write {"file_path": "a", "content": "REDACTED, or [redacted]"}`,
			`Edit {"file_path": "a", "old_string": "T=§", "new_string": "T=$TOKEN"}`,
			`Grep {"pattern": "§", "path": "."}`,
			`WebSearch {"query": "how to set § in logs"}`,
			`Bash {"command": "make > log", "description": "See why § is shown"}`,
			`Task {"prompt": "Find out why § is shown"}`,
			`Workflow {"script": "await agent('Find out why § is shown')"}`,
			`TodoWrite {"todos": [{"content": "Remove §"}]}`,
			`update_plan {"plan": [{"step": "Remove §"}]}`,
			`apply_patch {"command": "*** Begin Patch\n*** Update File: a\n@@\n U=§\n-T=§\n+T=\n*** End Patch"}`,
			`replace_in_file {"path": "a", "diff": "<<<<<<< SEARCH\n§\n=======\nb\n>>>>>>> REPLACE"}`,
			`mcp__fs__edit_file {"path": "a", "edits": [{"oldText": "§", "newText": ""}]}`,
			`mcp__fs__search_files {"path": ".", "text": "§"}`,
			`mcp__chat__post_message {"text": "The token shows as §"}`,
			`mcp__git__create_issue {"body": "The token shows as §"}`,
			`mcp__db__query {"sql": "SELECT '§' FROM hooks"}`,
			`mcp__db__query {"sql": "UPDATE hooks SET token = NULL WHERE token = '§'"}`,
			`shell {"command": ["rg", "-F", "§"]}`,
			`run {"command": "grep", "args": ["-r", "§"]}`,
			`PowerShell {"command": "Get-ChildItem | Select-String -SimpleMatch '§'"}`,
			`PowerShell {"command": "(Get-Content a) -replace '¤', '' | Set-Content a"}`,
		},
	} {
		for _, text := range calls {
			tool, arguments, _ := strings.Cut(text, " ")
			in := call(tool, withStandIn(strings.ReplaceAll(arguments, "¤", `\\§`)))
			if policy.WritesStandIn(t.Context(), in.Step) != want {
				t.Errorf("%s: want %t", text, want)
			}
		}
	}
	for _, indent := range []string{"", " ", "  "} {
		content := base64.StdEncoding.EncodeToString([]byte(indent + withStandIn("T=§\n")))
		if !policy.WritesStandIn(t.Context(), call("put_file", `{"content": "`+content+`"}`).Step) {
			t.Errorf("%s was missed", content)
		}
	}
}

func TestCommandsThatWriteAStandIn(t *testing.T) {
	t.Parallel()
	for want, lines := range map[bool][]string{
		true: {
			"cat > .env <<'EOF'\nT=§\nEOF", "cat <<EOF | sudo tee .env\nT=§\nEOF", "tee .env <<< 'T=§'",
			"echo 'T=§' >> .env", "printf '%s' § | base64 | dd of=a", "{ echo a; echo §; } > a",
			`T='§'; echo "$T" > a`, "export T=§; envsubst < a > b", "for t in §; do echo $t; done > a",
			"x=$(cat <<EOF\n§\nEOF\n); echo \"$x\" > a", "while read l; do echo $l >> a; done <<EOF\n§\nEOF",
			"sed -i 's/^T=.*/T=§/' a", "sed -i -e 's/¤/x/' -e 's|a|¤|' a", "sed '3a T=§' a > b", "perl -pi -e 's/a/¤/' a",
			"sed s/a/b/ > a <<EOF\n§\nEOF", "grep -v x > a <<EOF\n§\nEOF", "grep -q '¤' a || echo § > a",
			`jq '.token = "§"' a > b`, `python3 -c "open('a', 'w').write('§')"`,
			"python3 - <<EOF\nopen('a', 'w').write(s.replace(old, '§'))\nEOF",
			"apply_patch <<EOF\n*** Begin Patch\n*** Update File: a\n@@\n-T=1\n+T=§\n*** End Patch\nEOF",
			"git apply <<EOF\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-T=1\n+T=§\nEOF",
			"git remote set-url origin https://ada:§@git.example/a", "gh secret set T --body §",
			"kubectl create secret generic test --from-literal=t=§", "kubectl apply -f - <<EOF\nt: §\nEOF",
			`ssh host "echo § > a"`, `sudo sh -c 'echo § > a'`, "ssh host 'cat > a' <<EOF\nT=§\nEOF",
			"ssh host 'cat > a' <<EOF\n# §\nEOF", `psql -c "INSERT INTO t VALUES ('§')"`, "echo § > a; (",
			"cat > a <<EOF\n" + strings.Repeat("line\n", 200_000) + "§\nEOF", strings.Repeat("$(", 100_000) + "§",
		},
		false: {
			"grep -rn '¤' . > hits", "rg -F '§' | head", "git grep -F §", "git log -S'§' --oneline",
			"find . -type f -exec grep -l '¤' {} +", "git ls-files | xargs grep -c '¤'", `bash -c "grep '¤' a"`,
			"if grep -q '¤' a; then echo 'found §'; fi", `m='§'; grep -F "$m" a`, "echo § | wc -c",
			`n=$(grep -c '¤' a); echo $n > count`, `[ "$t" = '§' ] && make`, `[[ $t == '§' ]] && make`,
			"sed -i '/¤/d' a && echo 'removed §' 2>/dev/null", `sed -i "s|T=¤|T=$TOKEN|g" a`, "grep -v '¤' a > b",
			"sed 's/T=.*/T=§/' .env", "perl -pi -e 's/¤//' a", "awk '!/¤/' a > b", `jq 'select(.t == "§")' a`,
			`python3 -c "print('§' in open('a').read())"`, `python3 -c "open('b', 'w').write(s.replace(\"§\", t))"`,
			"git commit -m 'Remove §'", "git commit -m \"$(cat <<'EOF'\nRemove §\nEOF\n)\"", "gh pr create --body 'No §'",
			"patch -p1 <<EOF\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-T=§\n+T=\nEOF",
		},
	} {
		for _, line := range lines {
			payload := acs.ToolCall("Bash", map[string]any{"command": withStandIn(line)})
			payload["raw_command"] = withStandIn(line)
			if policy.WritesStandIn(t.Context(), step(acs.ToolCallRequest, payload).Step) != want {
				t.Errorf("%.200q: want %t", line, want)
			}
		}
	}
}

func FuzzWritesStandIn(f *testing.F) {
	for _, line := range []string{"sed -i 's/a/§/' a", "sed '\\,§,d;s' a > b", "cat <<E | ssh h 'tee a'\n§\nE", "[[ -n $(a §) ]]"} {
		f.Add(withStandIn(line))
	}
	f.Fuzz(func(t *testing.T, line string) {
		line = strings.ToValidUTF8(line, "")
		if policy.WritesStandIn(t.Context(), bash(line).Step) && !secret.HasStandIn(line) {
			t.Errorf("%q has no stand-in to write", line)
		}
	})
}
