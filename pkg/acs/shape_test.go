package acs_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/guardian/guardian/pkg/acs"
)

// nearly draws a text that matches pattern, and often changes a byte or two of it.
func nearly(t *rapid.T, pattern *regexp.Regexp) string {
	text := rapid.StringMatching(pattern.String()).Draw(t, "text")
	for range rapid.IntRange(0, 2).Draw(t, "changes") {
		at := rapid.IntRange(0, len(text)).Draw(t, "at")
		end := min(at+rapid.IntRange(0, 1).Draw(t, "cut"), len(text))
		text = text[:at] + rapid.SampledFrom(strings.Split("|0|1|2|4|6|9|.|,|:|-|+|Z|t| |/|٣", "|")).Draw(t, "put") + text[end:]
	}
	return strings.ToValidUTF8(text, "")
}

func TestFormatsAgreeWithTheirPatterns(t *testing.T) {
	for _, format := range []struct{ pointer, pattern, usual string }{
		{"/method", `^(steps/|protocols/|agbom/|trace/|system/|handshake/|wrapped:).`, `(steps/|agbom/|wrapped:)[a-z]{0,2}`},
		{"/params/acs_version", `^\d+\.\d+\.\d+$`, `\d{1,2}\.\d\.\d{1,2}`},
		{
			"/params/timestamp", `^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d{1,30})?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)$`,
			`2026-0[1-9]-1\d[Tt][01]?\d:[0-5]\d:[0-5]\d([.,]\d{1,3}|\.\d{29,31})?([Zz]|[+-][0-2][0-4]:[0-6]0)`,
		},
	} {
		pattern, usual := regexp.MustCompile(format.pattern), regexp.MustCompile(format.usual)
		rapid.Check(t, func(t *rapid.T) {
			for range 10 {
				text := nearly(t, usual)
				want := pattern.MatchString(text)
				if _, err := time.Parse(time.RFC3339, strings.ToUpper(text)); format.pointer == "/params/timestamp" && err != nil {
					want = false
				}
				if _, err := acs.ParseRequest(set(value(fullEnvelope), format.pointer, acs.Quote(text))); (err == nil) != want {
					t.Fatalf("%s as %q: got %v", format.pointer, text, err)
				}
			}
		})
	}
}
