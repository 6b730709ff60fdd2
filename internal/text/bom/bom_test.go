package bom_test

import (
	"testing"

	"github.com/guardian/guardian/internal/text/bom"
)

func TestTrimDropsLeadingMarksAndNothingElse(t *testing.T) {
	for text, want := range map[string]string{
		"":               "",
		"\uFEFF":         "",
		"\uFEFF{}":       "{}",
		"\uFEFF\uFEFF{}": "{}",
		" \uFEFF{}":      " \uFEFF{}",
		"\uFEFF\xffa":    "\xffa",
		"\xef\xbb":       "\xef\xbb",
		"\xff\xfea\x00":  "\xff\xfea\x00",
	} {
		if got := bom.Trim([]byte(text)); string(got) != want {
			t.Errorf("Trim(%q) = %q, want %q", text, got, want)
		}
	}
}
