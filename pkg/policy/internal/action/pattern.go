package action

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/text/yamlfile"
)

// A pattern matches a word of a command: by any of its globs, or by a regular expression.
type pattern struct {
	globs  []string
	regexp *regexp.Regexp
}

// A slash is no separator in a pattern, and must not stop a star.
func foldWord(word string) string { return strings.ReplaceAll(strings.ToLower(word), "/", "\uFFFF") }

func globPattern(text string) pattern { return pattern{globs: strings.Split(foldWord(text), "|")} }

func newPattern(text string) (pattern, error) {
	if strings.HasPrefix(text, "^") {
		re, err := regexp.Compile(text)
		return pattern{regexp: re}, err
	}
	p := globPattern(text)
	for _, glob := range p.globs {
		if _, err := path.Match(glob, ""); err != nil {
			return p, err
		}
	}
	return p, nil
}

func parsePattern(node *yamlfile.Node, text string) pattern {
	p, err := newPattern(text)
	if err != nil {
		node.Errorf("%q is not a valid pattern: %v; close its brackets, or write a mark as in [*]", text, err)
	}
	return p
}

func (p pattern) match(word string) bool {
	if p.regexp != nil {
		return p.regexp.MatchString(show(word))
	}
	word = foldWord(show(word))
	return slices.ContainsFunc(p.globs, func(glob string) bool {
		matched, _ := path.Match(glob, word)
		return matched
	})
}

// isAnyWords reports whether p is **.
func (p pattern) isAnyWords() bool { return len(p.globs) == 1 && p.globs[0] == "**" }
