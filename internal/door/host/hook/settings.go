package hook

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/guardian/guardian/pkg/acs"
)

var (
	hookFiles = []string{"settings.json", "settings.local.json", "hooks.json"}
	// hookCommand matches a handler that runs Guardian's hook.
	hookCommand = regexp.MustCompile(`(?i)guardian.*\bhook\W+(claude-code|codex|cursor)\b|` +
		`\bhook\W+(claude-code|codex|cursor)\b.*--data-dir`)
)

// hooksAfterEdit tries a call's edit on a copy of a host's settings, since only the whole
// file shows what a few changed characters mean. It returns the value of
// [acs.MetadataHooks], or "" if the call is no such edit or cannot be tried.
func (e *event) hooksAfterEdit() string {
	input := e.input.View
	path := cmp.Or(input.Get("file_path"), input.Get("path")).Text()
	isEditor := e.kind == call && slices.Contains(claudeEditors, e.tool) // Cursor has these names too
	if e.replayed || !isEditor || !slices.Contains(hookFiles, strings.ToLower(filepath.Base(path))) {
		return ""
	}
	path = absolute(e.cwd, path)
	before, err := readSmallFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(filepath.Dir(path))) // a new file, if its project is on this machine
	}
	after, ok := applyEdit(strings.ReplaceAll(before, "\r\n", "\n"), input)
	if err != nil || !ok {
		return ""
	}

	old, _ := acs.Parse([]byte(before)) // a host takes no hooks from a broken file
	edited, _ := acs.Parse([]byte(after))
	if switchesHooksOff(edited) && !switchesHooksOff(old) {
		return acs.HooksWeakened
	}
	kept := guardianHandlers(edited)
	for handler := range guardianHandlers(old) {
		if !kept[handler] {
			return acs.HooksWeakened
		}
	}
	return acs.HooksKept
}

// applyEdit returns a file's text after a call of Write, Edit or MultiEdit.
func applyEdit(text string, input acs.Value) (_ string, ok bool) {
	const longest = 4 << 20
	if content := cmp.Or(input.Get("content"), input.Get("contents")); content.Kind() == acs.String {
		return content.Text(), true
	}
	edits := []acs.Value{input}
	if list := input.Get("edits"); list.Kind() == acs.Array {
		edits = nil
		for _, edit := range list.Elements() {
			edits = append(edits, edit)
		}
	}
	if len(edits) > 100 {
		return "", false
	}
	for _, edit := range edits {
		old, replacement := edit.Get("old_string").Text(), edit.Get("new_string").Text()
		n := strings.Count(text, old)
		isClear := n == 1 || n > 1 && edit.Get("replace_all").String() == "true"
		if !isClear || len(text)+n*len(replacement) > longest {
			return "", false
		}
		text = strings.ReplaceAll(text, old, replacement)
	}
	return text, true
}

func switchesHooksOff(settings acs.Value) bool {
	return settings.Get("disableAllHooks").String() == "true"
}

// guardianHandlers returns Guardian's handlers in a host's settings, each with all
// that decides when it runs: its event, its group's matcher and the file's version.
func guardianHandlers(settings acs.Value) map[[4]string]bool {
	found, version := map[[4]string]bool{}, settings.Get("version").String()
	for event, entries := range settings.Get("hooks").Members() {
		add := func(handler acs.Value, group string) {
			line := handler.Get("command").Text() + " " + handler.Get("args").String()
			if hookCommand.MatchString(line) {
				found[[4]string{version, event, group, handler.String()}] = true
			}
		}
		for _, entry := range entries.Elements() {
			add(entry, "") // Cursor has no groups
			group := entry.With("hooks", acs.Value{}).String()
			for _, handler := range entry.Get("hooks").Elements() {
				add(handler, group)
			}
		}
	}
	return found
}
