package provenance

import (
	"html"
	"regexp"
	"slices"
	"strings"
)

var (
	htmlImage = regexp.MustCompile(`(?i)<(?:img|image|source|video|iframe|embed)\b(?:"[^"]*"|'[^']*'|[^>])*>?`)
	// Markdown can also give an image's address on a line of its own.
	definition = regexp.MustCompile(`(?m)^ {0,3}\[[^\]\n]+\]:\s*\S+`)
)

// Leaks returns the start and end of each image in Markdown or HTML whose
// address could carry data to a host that only untrusted content has named. An
// image is shown without a click, so its address reaches its host at once.
func (m *Memory) Leaks(key *Key, text string) (spans [][]int) {
	if !m.hasUntrusted {
		return nil
	}
	t := tracer{Memory: m, key: key}
	return images(text, t.leaks)
}

// LeaksAfterUnread is [Memory.Leaks] for an agent that may have read untrusted
// text that m has not. Every host that nobody vouches for counts.
func (m *Memory) LeaksAfterUnread(key *Key, text string) (spans [][]int) {
	t := tracer{Memory: m, key: key}
	return images(text, func(image string) bool {
		return t.leaks(image) || hasToken(image, func(found token) bool {
			if found.kind != link || !found.explicit || isLoopback(hostOf(found.text)) {
				return false
			}
			known := t.lookUpLink(found.text)
			return !known.isVouchedFor() && !known.isUntrusted()
		})
	})
}

// images returns the start and end of each image in text that is wanted.
func images(text string, wanted func(image string) bool) (spans [][]int) {
	candidates := htmlImage.FindAllStringIndex(text, -1)
	if strings.Contains(text, "![") {
		candidates = slices.Concat(candidates, markdownImages(text), definition.FindAllStringIndex(text, -1))
	}
	for _, span := range candidates {
		if wanted(strings.ReplaceAll(html.UnescapeString(text[span[0]:span[1]]), `\`, "")) {
			spans = append(spans, span)
		}
	}
	return spans
}

// markdownImages finds inline images. Renderers differ on where an image's
// caption ends, so any address after "![" in the same paragraph counts.
func markdownImages(text string) (spans [][]int) {
	start, opened := -1, false
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, "\n\n"):
			start, opened = -1, false
		case strings.HasPrefix(rest, "!["):
			start, opened = i, true
		case strings.HasPrefix(rest, "](") && opened:
			if start < 0 {
				start = i + 1
			}
			i += closing(rest)
			spans, start = append(spans, []int{start, i + 1}), -1
		}
	}
	return spans
}

// closing returns the index of the parenthesis that closes the first, or else the last index.
func closing(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '(':
			depth++
		case ')':
			if depth--; depth == 0 {
				return i
			}
		}
	}
	return len(text) - 1
}

// leaks reports whether one image could carry data. An address that appears exactly so in
// untrusted content, with no query and nothing after it, cannot.
func (t *tracer) leaks(image string) bool {
	isSeparator := func(r rune) bool { return r == ' ' || r == '"' }
	for part := range strings.FieldsFuncSeq(strings.TrimSuffix(image, ")"), isSeparator) {
		for found := range tokens(part) {
			if found.kind == link && t.lookUpLink(found.text).isUntrusted() {
				last := strings.HasSuffix(strings.ToLower(strings.TrimRight(part, "'/>")), found.text)
				isBare := last && !strings.Contains(found.text, "?") && strings.Count(part, hostOf(found.text)) == 1
				if !isBare || t.lookUp(found).flags == 0 {
					return true
				}
				break
			}
		}
	}
	return false
}
