package action

import (
	"slices"
	"strings"
)

// Text that is only partly known is still a string. Its unknown parts, called
// holes, are written in the last private-use plane of Unicode. A hole thus
// survives being cut, joined, piped and parsed again by a nested shell, and no
// code that passes text along has to know of it.
const (
	home     = "\U0010FF00" // the user's home folder
	origin   = "\U0010FF01" // the agent's working directory, when the call does not name it
	unknown  = "\U0010FF02" // any text
	download = "\U0010FF03" // any text, derived from what this call fetches

	// spelling is added to each ASCII character of a hole that has a name.
	spelling = 0x100000
	// planeByte starts the UTF-8 of every rune in the plane, and of no other.
	planeByte = 0xF4
)

// hole returns unknown text that is shown as name, which must be ASCII.
func hole(name string) string {
	return strings.Map(func(r rune) rune { return r + spelling }, name)
}

// isHole reports whether r is part of a hole. The two folders are not holes:
// their names are unknown, but what they mean is not.
func isHole(r rune) bool {
	return r >= spelling && string(r) != home && string(r) != origin
}

// literal reports whether s has neither a hole nor a folder's stand-in.
func literal(s string) bool { return strings.IndexByte(s, planeByte) < 0 }

// known reports whether s has no hole.
func known(s string) bool { return literal(s) || !strings.ContainsFunc(s, isHole) }

func allKnown(texts []string) bool {
	return !slices.ContainsFunc(texts, func(s string) bool { return !known(s) })
}

// fetched reports whether a part of s came from the network.
func fetched(s string) bool { return strings.Contains(s, download) }

// blur returns a hole for text that is derived from texts in an unknown way.
func blur(texts ...string) string {
	if slices.ContainsFunc(texts, fetched) {
		return download + marksIn(allMarks, texts...)
	}
	return unknown + marksIn(allMarks, texts...)
}

// sanitise makes outside text safe to analyse, so that nobody can forge a hole.
func sanitise(s string) string {
	if literal(s) {
		return s
	}
	return strings.Map(func(r rune) rune {
		if r >= spelling {
			return '\uFFFD'
		}
		return r
	}, s)
}

// show spells s for a policy to read.
func show(s string) string {
	if literal(s) {
		return strings.ToValidUTF8(s, "\uFFFD")
	}
	var b strings.Builder
	for _, r := range s {
		switch string(r) {
		case home:
			b.WriteString("~")
		case origin:
			b.WriteString("$PWD")
		case unknown, download:
			b.WriteString("$(...)")
		default:
			if !numbersList(r) && !isMark(r) {
				b.WriteRune(r % spelling)
			}
		}
	}
	return b.String()
}

// showAll returns the texts of all lists in one, which is never nil.
func showAll(lists ...[]string) []string {
	n := 0
	for _, texts := range lists {
		n += len(texts)
	}
	shown := make([]string, 0, n)
	for _, texts := range lists {
		for _, s := range texts {
			shown = append(shown, show(s))
		}
	}
	return shown
}

// hasGlob reports whether s could be a pattern for file names.
func hasGlob(s string) bool {
	return strings.ContainsAny(s, "*?") || strings.Contains(s, "[") && strings.Contains(s, "]")
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

// A set is a fixed set of words.
type set map[string]bool

func setOf(words string) set {
	s := set{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}
