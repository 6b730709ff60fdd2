package action

import (
	"maps"
	"slices"
	"strings"
)

// An Edit is the text that the arguments of a file tool take out of files, and put in.
type Edit struct {
	Shown   bool   `cel:"shown"` // the arguments hold such text
	Whole   bool   `cel:"whole"` // Added replaces all that a file held
	Removed string `cel:"removed"`
	Added   string `cel:"added"`
}

// The arguments that hold the text of an edit, by the letters of their names.
var (
	removedNames = setOf("oldstring oldstr oldtext")
	addedNames   = setOf("newstring newstr newtext inserttext")
	wholeNames   = setOf("content contents filetext")
)

// ReadEdit returns the edit that the arguments of a call show. Several are joined by line ends.
func ReadEdit(args map[string]any) Edit {
	var r editReader
	r.read(args)
	edits, _ := args["edits"].([]any)
	for _, edit := range edits {
		members, _ := edit.(map[string]any)
		r.read(members)
	}
	return Edit{
		Shown:   r.removed != nil || r.added != nil,
		Whole:   r.whole,
		Removed: strings.Join(r.removed, "\n"),
		Added:   strings.Join(r.added, "\n"),
	}
}

type editReader struct {
	removed, added []string
	whole          bool
}

func (r *editReader) read(members map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text, isText := members[name].(string)
		switch letters := lettersOf(name); {
		case !isText:
		case removedNames[letters]:
			r.removed = append(r.removed, text)
		case addedNames[letters]:
			r.added = append(r.added, text)
		case wholeNames[letters]:
			r.added, r.whole = append(r.added, text), true
		case isPatch(text):
			r.readPatch(text)
		}
	}
}

func (r *editReader) readPatch(patch string) {
	for line := range strings.Lines(patch) {
		switch rest := strings.TrimRight(line[1:], "\r\n"); {
		case line[0] == '-':
			r.removed = append(r.removed, rest)
		case line[0] == '+':
			r.added = append(r.added, rest)
		case strings.Contains(line, "*** Add File"), strings.Contains(line, "*** Move to"):
			r.whole = true
		}
	}
}
