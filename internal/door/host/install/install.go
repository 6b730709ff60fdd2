// Package install writes the hook into a host's settings, takes it out again,
// and checks that it works.
package install

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"
	"mvdan.cc/sh/v3/shell"

	"github.com/guardian/guardian/internal/door/host/hook"
	"github.com/guardian/guardian/internal/redact/secret"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/rawjson"
	"github.com/guardian/guardian/internal/text/wholefile"
)

// A File is where a host keeps the hooks of a user or a project.
type File struct {
	Host    *hook.Host
	Path    string
	Project bool

	windows bool // on Windows, the host runs a command line in a shell of its own choice
}

func newFile(h *hook.Host, path string, project bool) File {
	return File{Host: h, Path: path, Project: project, windows: runtime.GOOS == "windows"}
}

// UserFile returns the file whose hooks apply to all of this user's projects.
func UserFile(h *hook.Host) (File, error) {
	l := layouts[h]
	dir := os.Getenv(l.dirVariable)
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return File{}, err
		}
		dir = filepath.Join(home, l.dir)
	}
	return newFile(h, filepath.Join(dir, l.userFile), false), nil
}

// ProjectFile returns the file whose hooks apply in the project at dir.
func ProjectFile(h *hook.Host, dir string) File {
	return newFile(h, filepath.Join(dir, layouts[h].dir, layouts[h].projectFile), true)
}

const (
	// orBlock ends the line of an event that gates. It blocks if the program is
	// gone or crashes, even in a host too old to have a switch for that.
	orBlock = " || exit 2"
	// orFail ends the line of a stop. A Go program that crashes exits with 2,
	// which would send the agent back to work each time.
	orFail = " || exit 1"
)

// A handler is one hook in a host's settings.
type handler struct {
	Type       string   `json:"type,omitempty"`
	Command    string   `json:"command"`
	Args       []string `json:"args,omitzero"`    // if set, no shell reads the command
	Timeout    float64  `json:"timeout,omitzero"` // in seconds
	OnFailure  string   `json:"onFailure,omitempty"`
	FailClosed bool     `json:"failClosed,omitzero"`
}

// words returns the program and arguments of a handler, if it is Guardian's hook.
func (f File) words(x handler) []string {
	words := append([]string{x.Command}, x.Args...)
	if x.Args == nil {
		line := strings.TrimSuffix(strings.TrimSuffix(x.Command, orBlock), orFail)
		words, _ = shell.Fields(line, f.getenv) // a script has none
	}
	if len(words) < 3 || words[1] != "hook" || words[2] != f.Host.Name {
		return nil
	}
	// Other products have the word in their names too, so a name that only holds it needs our flag.
	name := filepath.Base(words[0])
	isRenamed := strings.Contains(name, "guardian") && slices.Contains(words, "--data-dir")
	if name == "guardian" || isRenamed || isThisProgram(words[0]) {
		return words
	}
	return nil
}

// getenv keeps this user's variables from a project's lines, which anyone may
// have written, and which could put one into a URL.
func (f File) getenv(name string) string {
	if f.Project && name != "HOME" {
		return ""
	}
	return os.Getenv(name)
}

func isThisProgram(path string) bool {
	self, _ := os.Executable() // if that fails, so does Stat
	a, errA := os.Stat(self)
	b, errB := os.Stat(path)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// A Change holds a settings file before and after an edit that is yet to be applied.
type Change struct {
	path     string
	old, new []byte
}

// Install returns the change after which each event runs the program, once, with these flags.
func (f File) Install(program string, flags ...string) (Change, error) {
	line, err := f.line(append([]string{program, "hook", f.Host.Name}, flags...))
	if err != nil {
		return Change{}, err
	}
	entries := map[string]jsontext.Value{}
	for event, kind := range f.Host.Events {
		entries[event] = f.entry(line, event, kind)
	}
	if Outdated(f.Host) != "" {
		for _, event := range laterEvents {
			delete(entries, event)
		}
	}
	return f.change(entries)
}

// line returns the command line that the host's shell reads as these words.
func (f File) line(words []string) (string, error) {
	if f.windows {
		return windowsLine(words)
	}
	var quoted []string
	for _, word := range words {
		quoted = append(quoted, inert.Shell(word))
	}
	return strings.Join(quoted, " "), nil
}

// Uninstall returns the change that takes Guardian's hooks out.
func (f File) Uninstall() (Change, error) { return f.change(nil) }

// change replaces Guardian's hooks by these entries, by event.
func (f File) change(entries map[string]jsontext.Value) (Change, error) {
	old, settings, err := f.read()
	if err != nil {
		return Change{}, err
	}
	c, changed := Change{path: f.Path, old: old, new: old}, false
	hooks := rawjson.Get(settings, "hooks")
	events := maps.Collect(rawjson.Children(hooks))
	maps.Copy(events, entries)
	for _, event := range slices.Sorted(maps.Keys(events)) {
		before := rawjson.Get(hooks, event)
		list, err := decodeList(before)
		if err != nil && entries[event] != nil {
			return c, f.unreadable(fmt.Errorf("hooks.%s: %w", event, err))
		}
		list, found := f.replace(list, entries[event])
		if found || entries[event] != nil {
			after := encodeList(list)
			changed = changed || !sameJSON(before, after)
			hooks = rawjson.With(hooks, event, after)
		}
	}
	if !changed {
		return c, nil
	}
	if f.Host == hook.Cursor && entries != nil && rawjson.Get(settings, "version") == nil {
		settings = rawjson.With(settings, "version", jsontext.Value("1"))
	}
	if f.Host != hook.Cursor && string(hooks) == "{}" {
		hooks = nil
	}
	settings = rawjson.With(settings, "hooks", hooks)
	err = settings.Indent(jsontext.WithIndent(indentOf(old)))
	c.new = append(settings, '\n')
	if bytes.Contains(old, []byte("\r\n")) {
		c.new = bytes.ReplaceAll(c.new, []byte("\n"), []byte("\r\n"))
	}
	return c, err
}

// read returns the file's bytes and the settings in them. A missing file has none.
func (f File) read() (text []byte, settings jsontext.Value, err error) {
	if text, err = os.ReadFile(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	settings = bytes.TrimSpace(bom.Trim(text))
	if err := cmp.Or(checkObject(settings), checkObject(rawjson.Get(settings, "hooks"))); err != nil {
		return nil, nil, f.unreadable(err)
	}
	return text, settings, nil
}

func (f File) unreadable(err error) error {
	return fmt.Errorf("%s does not hold the settings of %s in plain JSON; correct it first: %w",
		f.Path, f.Host.Name, err)
}

// replace removes Guardian's handlers from a list of handlers, or of groups of them, and
// reports whether it found any. A replacement that is not nil goes where the first one
// was, since Codex trusts a hook by its place, or else at the end.
func (f File) replace(list []jsontext.Value, replacement jsontext.Value) (kept []jsontext.Value, found bool) {
	for _, entry := range list {
		group, _ := decodeList(rawjson.Get(entry, "hooks")) // a handler has none
		others, inGroup := f.replace(group, nil)
		isOurs := f.words(decodeHandler(entry)) != nil
		if isOurs || inGroup {
			kept, replacement, found = append(kept, replacement), nil, true
		}
		switch {
		case !isOurs && !inGroup:
			kept = append(kept, entry)
		case !isOurs && len(others) > 0:
			kept = append(kept, rawjson.With(entry, "hooks", encodeList(others)))
		}
	}
	isNil := func(entry jsontext.Value) bool { return entry == nil }
	return slices.DeleteFunc(append(kept, replacement), isNil), found
}

// Diff returns the change as a unified diff, or "" if there is none. It hides
// secrets, which a host's settings may hold next to the hooks.
func (c Change) Diff() string {
	text := string(diff.Diff(c.path, c.old, c.path, c.new))
	return secret.Mask(strings.ReplaceAll(text, "\r\n", "\n"))
}

// Apply replaces the file in one step, so that a running host never reads half
// of it. It keeps the file's mode, and writes through a symbolic link.
func (c Change) Apply() error {
	target, _ := filepath.EvalSymlinks(c.path) // "" for a new file
	target = cmp.Or(target, c.path)
	if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
		return err
	}
	mode := fs.FileMode(0o600)
	if info, err := os.Stat(target); err == nil {
		mode = info.Mode().Perm()
	}
	return wholefile.Write(target, c.new, mode, os.Rename)
}
