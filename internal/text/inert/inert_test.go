package inert_test

import (
	"testing"

	"github.com/guardian/guardian/internal/text/inert"
)

func TestNothingHiddenRemains(t *testing.T) {
	const text = "é 日本\x1b[2J\u009b\u202e\u200b\u00a0\U000E0041\uFE0F\u3164\u2800\r\n"
	const want = `é 日本\x1b[2J\u009b\u202e\u200b\u00a0\U000e0041\ufe0f\u3164\u2800\r`
	if got := inert.Line(text); got != want+`\n` {
		t.Errorf("Line = %q", got)
	}
	if got := inert.Lines(text); got != want+"\n" {
		t.Errorf("Lines = %q", got)
	}
}

func TestJSONAndShell(t *testing.T) {
	if got := inert.JSON("{\n\"é\u009b\U000E0041\": 1}"); got != "{\n\"é\\u009b\\udb40\\udc41\": 1}" {
		t.Errorf("JSON = %q", got)
	}
	for text, want := range map[string]string{"a/b-1": "a/b-1", "": "''", "a $(b) c": "'a $(b) c'", "it's": `'it'\''s'`} {
		if got := inert.Shell(text); got != want {
			t.Errorf("Shell(%q) = %s", text, got)
		}
	}
}
