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
	"github.com/guardian/guardian/internal/text/wholefile"
)

// A File is where a host keeps the hooks of a user or a project.
type File struct {
	Host    *hook.Host
	Path    string
	Project bool

	windows bool // the host runs the lines in a shell of its own choice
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
		words, _ = shell.Fields(strings.TrimSuffix(strings.TrimSuffix(x.Command, orBlock), orFail), f.getenv) // none if it is a script
	}
	if len(words) < 3 || words[1] != "hook" || words[2] != f.Host.Name {
		return nil
	}
	// Other products have the word in their names too, so a name that only holds it needs our flag.
	name := filepath.Base(words[0])
	if name == "guardian" || strings.Contains(name, "guardian") && slices.Contains(words, "--data-dir") || isThisProgram(words[0]) {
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

// A Change is a file before and after.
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
	old, settings, hooks, err := f.read()
	if err != nil {
		return Change{}, err
	}
	c, changed := Change{path: f.Path, old: old, new: old}, false
	for _, event := range slices.Concat(hooks.names(), slices.Sorted(maps.Keys(entries))) {
		before := hooks.get(event)
		list, at, err := f.without(before)
		if err != nil && entries[event] != nil {
			return c, f.unreadable(fmt.Errorf("hooks.%s: %w", event, err))
		}
		if entry := entries[event]; entry != nil && at < 0 {
			list = append(list, entry)
		} else if entry != nil {
			list = slices.Insert(list, at, entry) // Codex trusts a hook by its place
		} else if at < 0 {
			continue
		}
		after := encodeList(list)
		changed = changed || !same(before, after)
		hooks.set(event, after)
	}
	if !changed {
		return c, nil
	}
	if f.Host == hook.Cursor && entries != nil && settings.get("version") == nil {
		settings.set("version", jsontext.Value("1"))
	}
	if len(hooks) > 0 || f.Host == hook.Cursor {
		settings.set("hooks", hooks.encode())
	} else {
		settings.set("hooks", nil)
	}
	text := settings.encode()
	err = text.Indent(jsontext.WithIndent(indentOf(old)))
	if c.new = append(text, '\n'); bytes.Contains(old, []byte("\r\n")) {
		c.new = bytes.ReplaceAll(c.new, []byte("\n"), []byte("\r\n"))
	}
	return c, err
}

func (f File) read() (text []byte, settings, hooks members, err error) {
	if text, err = os.ReadFile(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil, err
	}
	if settings, err = decodeMembers(bom.Trim(text)); err == nil {
		hooks, err = decodeMembers(settings.get("hooks"))
	}
	if err != nil {
		return nil, nil, nil, f.unreadable(err)
	}
	return text, settings, hooks, nil
}

func (f File) unreadable(err error) error {
	return fmt.Errorf("%s does not hold the settings of %s in plain JSON; correct it first: %w", f.Path, f.Host.Name, err)
}

// without returns a list of handlers, or of groups of them, less Guardian's.
// It also returns where the first of those was, or -1.
func (f File) without(text jsontext.Value) (kept []jsontext.Value, at int, err error) {
	list, err := decodeList(text)
	at = -1
	for _, entry := range list {
		found := f.words(decodeHandler(entry)) != nil
		if group, _ := decodeMembers(entry); found {
			entry = nil
		} else if rest, i, err := f.without(group.get("hooks")); err == nil && i >= 0 {
			if found, entry = true, nil; len(rest) > 0 {
				group.set("hooks", encodeList(rest))
				entry = group.encode()
			}
		}
		if found && at < 0 {
			at = len(kept)
		}
		if entry != nil {
			kept = append(kept, entry)
		}
	}
	return kept, at, err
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
