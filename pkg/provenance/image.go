package provenance

import (
	"html"
	"regexp"
	"strings"
)

var (
	// An image is shown without a click, so its address reaches its host at once.
	inlineImage = regexp.MustCompile(`!\[(?:[^\[\]]|\[[^\]]*\])*\]\([^)]*\)?|(?i:<(?:img|image|source|video|iframe|embed)\b[^>]*>?)`)
	// Markdown can also give the address on a line of its own.
	imageByName = regexp.MustCompile(`!\[[^\]]*\]`)
	definition  = regexp.MustCompile(`(?m)^ {0,3}\[[^\]\n]+\]:\s*\S+`)
)

// Leaks returns the start and end of each image in Markdown or HTML whose
// address could carry data to a host that only untrusted content has named.
// An address that stands there just so, with no query, carries none.
func (m *Memory) Leaks(key *Key, text string) (spans [][]int) {
	if !m.doubts || !strings.Contains(text, "![") && !strings.Contains(text, "<") {
		return nil
	}
	candidates := inlineImage.FindAllStringIndex(text, -1)
	if imageByName.MatchString(text) {
		candidates = append(candidates, definition.FindAllStringIndex(text, -1)...)
	}
	t := tracer{Memory: m, key: key}
	for _, span := range candidates {
		for found := range tokens(strings.ReplaceAll(html.UnescapeString(text[span[0]:span[1]]), `\`, "")) {
			if found.kind == link && t.lookLink(found.text).isUntrusted() && (t.look(found).flags == 0 || strings.Contains(found.text, "?")) {
				spans = append(spans, span)
				break
			}
		}
	}
	return spans
}
