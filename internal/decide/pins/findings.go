package pins

import (
	"slices"
	"strings"
	"unicode"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/inert"
)

// flagTools gives each tool the findings about its definition.
func flagTools(tools []store.Pin, elsewhere []string) {
	own, others := map[string]bool{}, map[string]bool{}
	for _, tool := range tools {
		own[foldName(tool.Tool)] = true
	}
	for _, name := range elsewhere {
		others[foldName(name)] = true
	}
	for i, tool := range tools {
		var hides, names bool
		for text := range tool.Seen.Value.Strings() {
			hides = hides || strings.ContainsFunc(text, isHidden)
			for word := range strings.FieldsFuncSeq(text, endsWord) {
				// Hosts put a prefix before a tool's name, as in mcp__mail__send_email.
				for part := range strings.SplitSeq(strings.Trim(word, "-."), "__") {
					names = names || isIdentifier(part) && others[foldName(part)] && !own[foldName(part)]
				}
			}
		}
		findings := map[string]bool{
			"tool_hidden_characters": hides,
			"tool_names_other":       names,
			"tool_shadows":           others[foldName(tool.Tool)],
		}
		for code, found := range findings {
			if found {
				tools[i].Findings = append(tools[i].Findings, code)
			}
		}
		slices.Sort(tools[i].Findings)
	}
}

func isHidden(r rune) bool { return inert.IsHidden(r) && !strings.ContainsRune("\n\r\t", r) }

func endsWord(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.", r)
}

// foldName makes send_email, sendEmail and Send-Email the same.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// isIdentifier tells a name such as send_email from a word such as "search",
// which a description may use without meaning a tool.
func isIdentifier(word string) bool {
	camelCase := strings.LastIndexFunc(word, unicode.IsUpper) > 0 && strings.ContainsFunc(word, unicode.IsLower)
	return camelCase || strings.ContainsAny(word, "_-.")
}
