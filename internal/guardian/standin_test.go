//go:build unix

package guardian_test

import (
	"strings"
	"testing"

	"github.com/guardian/guardian/internal/testkit/guardiantest"
	"github.com/guardian/guardian/pkg/acs"
)

func TestAStandInIsNotWrittenBack(t *testing.T) {
	at := guardiantest.SQLite(t)
	g := guardiantest.Start(t, at, "builtin:secrets")
	const writeBack = `{"file_path": "/srv/app/.settings", "content": "debug=1\ntoken=[REDACTED]\n"}`
	token := "ghp_" + strings.Repeat("a1B2c3", 6)

	s := g.Open()
	reads(s, "Read", "The log shows [REDACTED] in place of a secret.", "").Want(acs.Allow)
	s.Call("Write", writeBack).Want(acs.Allow)

	reads(s, "Read", "debug=0\ntoken="+token+"\n", "").Want(acs.Modify)
	restarted := s.Via(guardiantest.Start(t, at, "builtin:secrets").Raw)
	if denial := restarted.Call("Write", writeBack).Want(acs.Deny, "redaction_written_back"); !strings.Contains(denial.Reasoning, "only the lines") {
		t.Error(denial.Reasoning)
	}
	s.Call("Edit", `{"file_path": "/srv/app/.settings", "old_string": "debug=0", "new_string": "debug=1"}`).Want(acs.Allow)
	child, _ := spawn(g, s, `{}`)
	child.Call("Write", writeBack).Want(acs.Deny, "redaction_written_back")

	proxy, proxied := g.Open(), g.Open()
	reads(proxied, "mcp__files__read", "The log shows [REDACTED].", "").Want(acs.Allow)
	proxied.Call("Write", writeBack).Want(acs.Allow)
	proxy.Method(toolsCall, `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read", "arguments": {}}}`).Want(acs.Allow)
	proxy.Method(toolsCall, `{"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": "token=`+token+`"}]}}`).Want(acs.Modify)
	reads(proxied, "mcp__files__read", "token=[REDACTED]", "").Want(acs.Allow)
	proxied.Call("Write", writeBack).Want(acs.Deny, "redaction_written_back")

	cut := g.Open()
	cut.Metadata = map[string]any{acs.MetadataUnread: acs.UnreadText}
	reads(cut, "Read", "start [REDACTED: cut] end", "")
	cut.Metadata = nil
	cut.Call("Write", `{"file_path": "/srv/app/big", "content": "start [REDACTED: cut] end"}`).Want(acs.Deny, "redaction_written_back")
}
