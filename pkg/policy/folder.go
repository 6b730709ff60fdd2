package policy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/guardian/guardian/internal/text/inert"
	"github.com/guardian/guardian/internal/text/wholefile"
	"github.com/guardian/guardian/internal/text/yamlfile"
)

// ExceptionsFile is the file in the user's policy folder that [AddExceptions] writes.
const ExceptionsFile = "exceptions.yaml"

// defaultAllow is the pack that comes and goes with the files in the user's policy folder.
const defaultAllow = builtinPrefix + "default_allow"

const exceptionsHeading = `policy: exceptions
description: >-
  Each entry lifts the ask of one rule, in one project. "guardian allow --always" adds them.
  Edit or delete any of them, or this file.
`

// DefaultSources returns the sources for [Load] when no policy is named: the default packs, and
// the files in the user's policy folder, which may be absent or empty. The default stays allow
// unless one of those states another.
func DefaultSources(folder string) []string {
	sources := []string{builtinPrefix + "default"}
	if isAbsent(folder) {
		return sources
	}
	names, err := yamlfile.Under(folder)
	if err != nil {
		names = []string{folder} // Load reports what is wrong with it
	}
	// Whoever empties the file of exceptions wants them gone. An error would keep them in force.
	names = slices.DeleteFunc(names, func(name string) bool {
		return yamlfile.IsTest(name) || name == filepath.Join(folder, ExceptionsFile) && isBlank(name)
	})
	if len(names) == 0 {
		return sources
	}
	return slices.Concat(sources, []string{defaultAllow}, names)
}

// isAbsent reports whether there is nothing at path. What lies behind a broken link is not known.
func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return false
	}
	parent := filepath.Dir(path)
	_, err = os.Stat(parent)
	return err == nil || parent == path || isAbsent(parent)
}

func isBlank(path string) bool {
	file, err := yamlfile.Read(path)
	return err == nil && file.Err() == nil && file.Root == nil
}

// AddExceptions adds exceptions to the end of the list in a folder's [ExceptionsFile], unless they
// are there already, and returns the path of the file. It keeps the rest of the file as it is, and
// replaces it in one step.
func AddExceptions(folder string, exceptions ...Exception) (string, error) {
	path := filepath.Join(folder, ExceptionsFile)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return path, fmt.Errorf("making the policy folder: %w", err)
	}
	lock := flock.New(filepath.Join(folder, ".lock"))
	if err := lock.Lock(); err != nil {
		return path, fmt.Errorf("locking the policy folder: %w", err)
	}
	defer lock.Close()

	target, mode := path, fs.FileMode(0o600)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved // people keep their settings in a repository, and link to them
	}
	if info, err := os.Stat(target); err == nil {
		mode = info.Mode().Perm()
	}
	data, err := os.ReadFile(target)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return path, fmt.Errorf("reading the exceptions: %w", err)
	}
	text, err := withExceptions(yamlfile.Parse(path, data), exceptions)
	if err != nil {
		return path, err
	}
	if bytes.Contains(data, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if err := wholefile.Write(target, []byte(text), mode, os.Rename); err != nil {
		return path, fmt.Errorf("writing the exceptions: %w", err)
	}
	return path, nil
}

// withExceptions returns the text of a file with more exceptions, and checks that it reads back so.
func withExceptions(file *yamlfile.File, exceptions []Exception) (string, error) {
	text := file.Text
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if file.Root == nil && file.Err() == nil {
		text += exceptionsHeading
	}
	all, err := readExceptions(file.Name, text)
	if err != nil {
		return "", fmt.Errorf("correct the file of exceptions first: %w", err)
	}
	var entries string
	for _, x := range exceptions {
		if !slices.Contains(all, x) {
			all, entries = append(all, x), entries+x.String()
		}
	}
	if entries == "" {
		return text, nil
	}
	text = appendToList(text, entries)
	written, err := readExceptions(file.Name, text)
	if err != nil || !slices.Equal(written, all) {
		return "", fmt.Errorf("%s cannot take this exception as it is laid out; add it there by hand:\n%s",
			file.Name, entries)
	}
	return text, nil
}

func readExceptions(name, text string) (all []Exception, err error) {
	f := parseFile(document{File: yamlfile.Parse(name, []byte(text))}, map[string]bool{})
	for _, x := range f.exceptions {
		all = append(all, x.Exception)
	}
	return all, f.Err()
}

// exceptionList matches the key, an empty [], the rest of that line, and the lines to the last of the list.
var (
	exceptionList = regexp.MustCompile(
		`(?mi)^(exceptions *:)( *\[ *\])?(.*\n)((?:(?:(?:#.*| *)\n)*(?: +\S|- |-$).*\n)*)`)
	itemIndent = regexp.MustCompile(`(?m)^( *)-`)
)

// appendToList puts entries after the last one under the key "exceptions", indented as those are.
func appendToList(text, entries string) string {
	if !exceptionList.MatchString(text) {
		text += "exceptions:\n"
	}
	at, found := exceptionList.FindStringIndex(text), exceptionList.FindStringSubmatch(text)
	list, indent := found[1]+found[3]+found[4], "  "
	if item := itemIndent.FindStringSubmatch(found[4]); item != nil {
		indent = item[1]
	}
	for line := range strings.Lines(entries) {
		list += indent + line
	}
	return text[:at[0]] + list + text[at[1]:]
}

// String returns x as an item of a YAML list. Each value takes one line, and is safe to show in a terminal.
func (x Exception) String() string {
	var item string
	add := func(key, text string, quote func(string) string) {
		if text != "" {
			item += fmt.Sprintf("  %s: %s\n", key, quote(text))
		}
	}
	add("rule", x.Rule, quoteYAML)
	add("project", x.Project, quoteYAML)
	add("folder", x.Folder, quoteYAML)
	add("tool", x.Tool, quoteYAML)
	add("command", x.Command, quoteYAML)
	add("path", x.Path, quoteYAML)
	add("host", x.Host, quoteYAML)
	add("arguments", x.Arguments.String(), inert.JSON)
	return "-" + strings.TrimPrefix(item, " ")
}

// plainYAML matches text that YAML reads as it stands.
var plainYAML = regexp.MustCompile(`^[A-Za-z/]([\w ./~=+@*-]*[\w/])?$`)

func quoteYAML(text string) string {
	switch {
	case plainYAML.MatchString(text) && !strings.EqualFold(text, "null"):
		return text
	case strings.ContainsFunc(text, inert.IsHidden) || strings.Contains(text, "'"):
		return inert.Line(strconv.Quote(text)) // YAML has all of Go's escapes
	}
	return "'" + text + "'"
}
