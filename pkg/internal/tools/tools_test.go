package tools_test

import (
	"testing"

	"github.com/guardian/guardian/pkg/internal/tools"
)

func TestFind(t *testing.T) {
	for name, want := range map[string]tools.Act{
		"TaskOutput":            tools.Note,
		"mcp__jobs__TaskOutput": "",
		"MCP:TaskOutput":        "",

		"mcp__plugin_playwright_playwright__browser_click": tools.Browse,
		"MCP:browser_click":            tools.Browse,
		"browser_click":                tools.Browse,
		"mcp__chrome-devtools__click":  tools.Browse,
		"mcp__Claude_Browser__find":    tools.Read,
		"mcp__desktop__click":          "",
		"mcp__claude_ai_Linear__save":  tools.Service,
		"mcp__nonlinear__save":         "",
		"mcp__sentry__get_issue":       tools.Read,
		"mcp__sentry__update_issue":    tools.Service,
		"mcp__github__fork_repository": "",
	} {
		if got := tools.Find(name).Does; got != want {
			t.Errorf("%s does %q, want %q", name, got, want)
		}
	}
}
