package hook_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// token has the shape of one of GitHub's.
var token = "ghp_" + strings.Repeat("a1B2c3", 6)

func secretsRig(t *testing.T) *rig { return rigWith(t, "builtin:secrets") }

// buildLog returns 5 MiB of text, with a line at its start, its middle and its end.
func buildLog(line string) string {
	half := strings.Repeat("compiling package\n", 5<<19/18)
	return line + "\n" + half + line + "\n" + half + line + "\nlast line"
}

func TestLargeLogArrivesCut(t *testing.T) {
	r := secretsRig(t)
	r.session = "each host's own"
	for _, log := range []string{buildLog("key " + token), buildLog("fine")} {
		for name, a := range map[string]string{
			"claude": r.say(claude, "PostToolUse", call("Bash", "a"), fmt.Sprintf(`"tool_response":{"stdout":%q}`, log)).Stdout,
			"codex":  r.say(codex, "PostToolUse", call("Bash", "a"), fmt.Sprintf(`"tool_response":%q`, log)).Stdout,
			"cursor": r.say(cursor, "PostToolUse", call("MCP:a", "a"), fmt.Sprintf(`"tool_output":%q`, log)).Stdout,
		} {
			if !strings.Contains(a, acs.CutMarker) || !strings.Contains(a, "last line") || strings.Contains(a, token) {
				t.Errorf("%s: got %.300s", name, a)
			}
		}
	}
}

func TestLargeFileThatCannotBeCut(t *testing.T) {
	r := secretsRig(t)
	log := buildLog("fine")
	r.want(cursor, "beforeReadFile", fmt.Sprintf(`"file_path":"/a","content":%q`, log), permits)
	log = log[:len(log)/2] + " " + token + " " + log[len(log)/2:]
	r.want(cursor, "beforeReadFile", fmt.Sprintf(`"file_path":"/a","content":%q`, log), `{"permission":"deny",…`)
}

func TestCutTextIsUnread(t *testing.T) {
	r := injectionRig(t)
	r.say(cursor, "UserPromptSubmit", request)
	r.want(cursor, "postToolUse", call("Shell", "a")+fmt.Sprintf(`,"tool_output":%q`, buildLog("fine")), "{}")
	r.wantStopped(cursor, allUnnamed)
}

func media(signature string) string {
	return base64.StdEncoding.EncodeToString([]byte(signature + strings.Repeat("\x00\x01\xfe", 5<<20/3)))
}

func TestMediaAndEditsOfLargeFilesLoseNoText(t *testing.T) {
	file := buildLog(lure)
	forEach(t, map[string][2]string{
		"pdf":   {"Read", fmt.Sprintf(`{"type":"pdf","file":{"filePath":"/a.pdf","base64":%q}}`, media("%PDF-1.4"))},
		"image": {"mcp__a__shot", fmt.Sprintf(`[{"type":"image","source":{"data":%q}}]`, media("\x89PNG\r\n\x1a\n"))},
		"edit":  {"Edit", fmt.Sprintf(`{"filePath":"/a","newString":"b","originalFile":%q}`, file)},
		"write": {"Write", fmt.Sprintf(`{"type":"update","originalFile":%q,"structuredPatch":[{"lines":[%[1]q]}]}`, file)},
		"cell":  {"NotebookEdit", fmt.Sprintf(`{"original_file":%q,"updated_file":%[1]q}`, file)},
	}, func(r *rig, c [2]string) {
		r.say(claude, "UserPromptSubmit", request)
		r.want(claude, "PostToolUse", call(c[0], "a")+`,"tool_response":`+c[1], "")
		r.wantStopped(claude, nil)
		if !r.receipts(acs.ToolCallRequest)[0].Tainted {
			r.t.Error("the session is not tainted")
		}
	})
}

func TestRedactionKeepsTheRest(t *testing.T) {
	r := secretsRig(t)
	image := media("\x89PNG\r\n\x1a\n")
	blocks := fmt.Sprintf(`"tool_response":[{"type":"text","text":%q},{"type":"image","data":%q}]`, token, image)
	a := r.say(claude, "PostToolUse", call("mcp__a__shot", "a"), blocks).Stdout
	if !strings.Contains(a, image) || strings.Contains(a, token) {
		t.Errorf("got %.300s", a)
	}
	edit := fmt.Sprintf(`,"tool_response":{"originalFile":%q,"structuredPatch":[{"lines":[%q]}]}`, buildLog(token), token)
	r.want(claude, "PostToolUse", call("Edit", "a")+edit, replaces+`{"originalFile":"","structuredPatch":[{"lines":["[REDACTED…"]}]}}}`)
}

func TestSecretAsTheNameOfAMember(t *testing.T) {
	r := secretsRig(t)
	r.session = "each host's own"
	output := fmt.Sprintf(`{"users":{%q:{"id":1234567890123456789}}}`, token)
	const hidden = `{"users":{"[REDACTED…":{"id":1234567890123456789}}}`
	for _, tool := range []string{"mcp__a__list", "Novel"} {
		r.want(claude, "PostToolUse", call(tool, "a")+`,"tool_response":`+output, replaces+hidden+"}}")
	}
	r.want(cursor, "postToolUse", call("MCP:list", "a")+fmt.Sprintf(`,"tool_output":%q`, output), `{"updated_mcp_tool_output":`+hidden+"}")
	r.want(claude, "PreToolUse", `"tool_name":"mcp__a__put","tool_input":`+output, denies)
}

func TestBatchOfLargeResultsGoesOn(t *testing.T) {
	r := newRig(t)
	r.want(claude, "PostToolBatch", `"tool_calls":[{"tool_response":"`+strings.Repeat("a", 64<<20)+`"}]`, "")
}

func TestWithheldOutputIsNotWrittenBack(t *testing.T) {
	r := newRig(t)
	up := r.handle
	for _, handle := range []func([]byte) []byte{up, func([]byte) []byte { return nil }} {
		r.handle = handle
		answer := r.run(claude, "PostToolUse", call("Bash", "a")+`,"tool_response":{"stdout":"deny"}`)
		said, _ := acs.Parse([]byte(answer.Stdout))
		shown := said.Get("hookSpecificOutput", "updatedToolOutput", "stdout").Text()

		r.handle = up
		const write = `"tool_name":"Write","tool_input":{"file_path":"/proj/a","content":%q}`
		r.want(claude, "PreToolUse", fmt.Sprintf(write, shown+"\nmore"), "…deny…only the lines…")
		encoded := base64.StdEncoding.EncodeToString([]byte("a" + shown))
		r.want(claude, "PreToolUse", fmt.Sprintf(write, encoded), "…deny…only the lines…")
		r.want(claude, "PreToolUse", fmt.Sprintf(write, "Logs show [REDACTED] for a key."), "")
	}
}
