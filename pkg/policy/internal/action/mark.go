package action

import (
	"slices"
	"strings"
)

// A mark follows a hole and says where its text comes from. It is not shown, and [blur] keeps it,
// so it goes with the text through pipes, variables, files and other programs.
const (
	decodedMark     = "\U0010FF10" // a decoder made it, so nobody has seen it
	environmentMark = "\U0010FF11" // it holds the whole environment
	fileMark        = "\U0010FF12" // it holds a file of keys or passwords
	tokenMark       = "\U0010FF13" // it holds one token or password
	printedMark     = "\U0010FF14" // a program with the effect PrintsSecret printed it

	secretMarks = environmentMark + fileMark + tokenMark
	allMarks    = decodedMark + printedMark + secretMarks
)

func isMark(r rune) bool { return strings.ContainsRune(allMarks, r) }

// marksIn returns those of marks that any of texts has.
func marksIn(marks string, texts ...string) (found string) {
	for _, mark := range marks {
		has := func(text string) bool { return !literal(text) && strings.ContainsRune(text, mark) }
		if slices.ContainsFunc(texts, has) {
			found += string(mark)
		}
	}
	return found
}

// unmarked returns text without marks.
func unmarked(text, marks string) string {
	for _, mark := range marks {
		text = strings.ReplaceAll(text, string(mark), "")
	}
	return text
}

// isBlur reports whether nothing at all is known of text.
func isBlur(text string) bool {
	text = strings.TrimRight(text, allMarks)
	return text == unknown || text == download
}

// markSource records that the process runs code, if that is fetched or decoded.
func (p *process) markSource(code string) {
	p.report.Downloaded = p.report.Downloaded || fetched(code)
	p.report.Decoded = p.report.Decoded || strings.Contains(code, decodedMark)
	p.report.Opaque = p.report.Opaque || p.report.Downloaded || p.report.Decoded
}
