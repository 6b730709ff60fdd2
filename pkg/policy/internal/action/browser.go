package action

import (
	"maps"
	"regexp"
	"slices"

	"github.com/guardian/guardian/pkg/internal/tools"
)

var (
	// scriptURL matches a URL in JavaScript. One with no scheme is matched with its quote.
	scriptURL = regexp.MustCompile(`(?i)(?:\b(?:https?|wss?|file)://|['"\x60]//[\w-]+\.)[^\s'"\x60<>)$]*`)
	// scriptUpload matches a call by which Playwright gives files to a page.
	scriptUpload  = regexp.MustCompile(`\bset(?:Input)?Files\([^)]*`)
	stringLiteral = regexp.MustCompile(`['"\x60]([^'"\x60]+)['"\x60]`)
	// nodeAccess matches the ways by which a script that drives a browser reaches the machine.
	nodeAccess = regexp.MustCompile(`\b(?:require|import)\s*\(|\bprocess\s*[.[]|\bconstructor\b`)
)

// browser reads a value in a call to a browser. What is typed or run there is no shell line,
// and a path in it is a file only if the tool uploads or saves it.
func (r *reader) browser(does tools.Act, name string, value any) {
	if !r.enter(1) {
		return
	}
	defer r.leave()
	switch value := value.(type) {
	case map[string]any:
		for _, member := range slices.Sorted(maps.Keys(value)) {
			r.browser(does, lettersOf(member), value[member])
		}
	case []any:
		for _, element := range value {
			r.browser(does, name, element)
		}
	case string:
		r.browserArgument(does, name, sanitise(value))
	}
}

func (r *reader) browserArgument(does tools.Act, name, value string) {
	isFile := name == "filename" || name == "filepath"
	switch {
	case name == "url" && value != "back" && value != "forward":
		r.url(value, Read)
	case name == "paths" || name == "filepaths" || does == tools.Upload && name == "filepath":
		r.path(value, Read)
	case isFile && does != tools.Upload:
		r.path(value, Write)
	case does == tools.Script || name == "initscript":
		if name == "code" && nodeAccess.MatchString(value) {
			r.markIncomplete() // Playwright runs this code in its own process.
		}
		for _, found := range scriptURL.FindAllString(value, -1) {
			if !isLetter(found[0]) {
				found = found[1:]
			}
			r.url(found, Read)
		}
		for _, upload := range scriptUpload.FindAllString(value, -1) {
			for _, file := range stringLiteral.FindAllStringSubmatch(upload, -1) {
				r.path(file[1], Read)
			}
		}
	}
}
