// Package worddiff finds the words that changed within the lines of a unified diff.
package worddiff

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A Line is one line of a unified diff.
type Line struct {
	Sign  string // "-" if the line was removed, "+" if it was added, or else ""
	Spans []Span // the rest of the line
}

// A Span is a part of a line.
type Span struct {
	Text    string
	Changed bool // It is not in the lines that this one replaces or is replaced by.
}

// Mark splits the lines of a unified diff into spans. It compares each run of
// removed lines with the added lines that follow it. Lines that are only added
// or only removed have no changed span, since their sign says all.
func Mark(diff []string) []Line {
	var lines []Line
	for len(diff) > 0 {
		var removed, added []string
		removed, diff = cutRun(diff, "-")
		added, diff = cutRun(diff, "+")
		if removed == nil && added == nil {
			lines, diff = append(lines, Line{Spans: []Span{{Text: diff[0]}}}), diff[1:]
			continue
		}
		oldChanged, newChanged := make([]bool, len(removed)), make([]bool, len(added))
		if removed != nil && added != nil {
			for _, edit := range lcs.DiffLines(removed, added) {
				copy(oldChanged[edit.Start:], slices.Repeat([]bool{true}, edit.End-edit.Start))
				copy(newChanged[edit.ReplStart:], slices.Repeat([]bool{true}, edit.ReplEnd-edit.ReplStart))
			}
		}
		lines = append(lines, join("-", removed, oldChanged)...)
		lines = append(lines, join("+", added, newChanged)...)
	}
	return lines
}

// word matches a JSON escape, a run of letters and digits, or any one character.
// Scripts that put no spaces between words are taken a character at a time.
var word = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\\.|[^\pP\pS\pZ\pC\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]+|.`)
})

// endOfLine follows the words of each line. No word is empty.
const endOfLine = ""

// cutRun returns the words of the leading lines that have a sign, and the other lines.
func cutRun(diff []string, sign string) (words, rest []string) {
	for len(diff) > 0 && strings.HasPrefix(diff[0], sign) {
		words = append(words, word().FindAllString(diff[0][len(sign):], -1)...)
		words, diff = append(words, endOfLine), diff[1:]
	}
	return words, diff
}

// join puts words back into lines, with one span for neighbours that are marked alike.
func join(sign string, words []string, changed []bool) (lines []Line) {
	line, start := Line{Sign: sign}, 0
	for i, w := range words {
		if i > start && (w == endOfLine || changed[i] != changed[start]) {
			line.Spans = append(line.Spans, Span{strings.Join(words[start:i], ""), changed[start]})
			start = i
		}
		if w == endOfLine {
			lines = append(lines, line)
			line, start = Line{Sign: sign}, i+1
		}
	}
	return lines
}
