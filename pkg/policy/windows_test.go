package policy_test

import (
	"os"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/acs"
)

// TestWindows runs the lines in testdata/windows.txt through builtin:default.
func TestWindows(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:default")
	text := string(must(os.ReadFile("testdata/windows.txt")))
	for _, section := range strings.Split(strings.ReplaceAll(text, "\n\t", "\x00"), "\n== ")[1:] {
		lines := strings.Split(strings.TrimSpace(section), "\n")
		heading := append(strings.Fields(lines[0]), `C:\Users\ada\shop`)
		for _, line := range lines[1:] {
			args := map[string]any{"command": strings.ReplaceAll(line, "\x00", "\n")}
			in := step(acs.ToolCallRequest, acs.ToolCall(heading[1], args))
			in.Agent.Dir = heading[2]
			if v := set.Evaluate(t.Context(), in); string(v.Decision) != heading[0] {
				t.Errorf("%s: %s\ngot %s. %s", lines[0], line, v.Decision, v.Reasoning)
			}
		}
	}
}
