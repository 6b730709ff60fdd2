package secret

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
)

// StandIn starts every text that Guardian puts in the place of something that it took out.
const StandIn = "[REDACTED"

// A notice is a stand-in that says what happened. People write [Hidden] for reasons of
// their own, but a notice can only have come from an output that Guardian changed.
const (
	// Withheld starts the text that stands for the whole output of a tool.
	Withheld = StandIn + ": withheld by Guardian]"
	// Cut stands for a part of an output that was too large.
	Cut = StandIn + ": the output was too large, and part of it is left out]"
)

var (
	standInSpellings = spellingsOf(StandIn)
	noticeSpellings  = slices.Concat(spellingsOf(Withheld), spellingsOf(Cut))
)

// HasStandIn reports whether text holds a stand-in.
func HasStandIn(text string) bool { return containsAny(text, standInSpellings) }

// HasNotice reports whether text holds [Withheld] or [Cut].
func HasNotice(text string) bool { return containsAny(text, noticeSpellings) }

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// spellingsOf returns the ways in which a call may carry text: as it is, in a URL or a
// form, and at each of the three offsets of base64, in which some APIs take files.
func spellingsOf(text string) []string {
	inForm := url.QueryEscape(text)
	inPath := strings.ReplaceAll(inForm, "+", "%20")
	spellings := []string{text, inForm, inPath, strings.ReplaceAll(inForm, "%5B", "%5b")}
	for offset := range 3 {
		encoded := base64.StdEncoding.EncodeToString(append(make([]byte, offset), text...))
		// A character at either end may also hold bits of the bytes around the text.
		first, end := (8*offset+5)/6, 8*(offset+len(text))/6
		spellings = append(spellings, encoded[first:end])
	}
	return slices.Compact(spellings)
}
