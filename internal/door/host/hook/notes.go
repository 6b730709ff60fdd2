package hook

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/redact/secret"
)

const (
	maxLog   = 1 << 20 // and as much again in the file before it
	noteLife = 30 * 24 * time.Hour
	// backlogPrefix starts the names of the notes that never expire, because a
	// session may be resumed at any time.
	backlogPrefix = "backlog-"
)

// A stateDir holds the log of failures, and the notes that one hook process
// leaves for a later one.
type stateDir string

func (dir stateDir) logFile() string { return filepath.Join(string(dir), "failures.log") }

func (dir stateDir) note(name string) string { return filepath.Join(string(dir), "notes", name) }

// log records a failure if it can. The host is told of it either way.
func (dir stateDir) log(e *event, cause error) {
	if info, err := os.Stat(dir.logFile()); err == nil && info.Size() >= maxLog {
		_ = os.Rename(dir.logFile(), dir.logFile()+".1")
	}
	_ = os.MkdirAll(string(dir), 0o700)
	file, err := os.OpenFile(dir.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	tidy := func(text string) string { return fmt.Sprintf("%.500s", secret.Mask(text)) }
	slog.New(slog.NewJSONHandler(file, nil)).Error("hook failed",
		"host", e.host.Name, "event", tidy(e.name), "session", tidy(e.session),
		"tool", tidy(e.tool), "cause", tidy(cause.Error()))
}

// put writes a note. Other processes see all of it or none.
func (dir stateDir) put(name, text string) error {
	path, draft := dir.note(name), dir.note(uuid.NewString())
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(draft, []byte(text), 0o600)
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		return localError{fmt.Errorf("the hook cannot keep a note: %w", err)}
	}
	return nil
}

func (dir stateDir) checkWritable() error {
	name := uuid.NewString()
	defer dir.take(name)
	return dir.put(name, name)
}

// get returns a note, or "" if there is none.
func (dir stateDir) get(name string) string {
	text, _ := os.ReadFile(dir.note(name))
	return string(text)
}

// take removes a note and returns it. Of several processes, only one gets it.
func (dir stateDir) take(name string) string {
	if text := dir.get(name); text != "" && os.Remove(dir.note(name)) == nil {
		return text
	}
	return ""
}

// prune removes the notes that nobody came for.
func (dir stateDir) prune() {
	notes, _ := os.ReadDir(dir.note(""))
	for _, note := range notes {
		info, err := note.Info()
		switch {
		case err != nil || time.Since(info.ModTime()) < noteLife:
		case strings.HasPrefix(note.Name(), backlogPrefix):
			_ = os.Remove(dir.note(note.Name())) // only if it is empty
		default:
			_ = os.RemoveAll(dir.note(note.Name()))
		}
	}
}

// A noteSet is a group of notes that each hold a T. Each is a file of its own, so
// that processes can add and remove them without a lock.
type noteSet[T any] struct {
	dir  stateDir
	name string
}

func (s noteSet[T]) add(note T) error { return s.put(uuid.NewString(), note) }

func (s noteSet[T]) put(name string, note T) error {
	text, err := json.Marshal(note)
	if err != nil {
		return localError{err}
	}
	return s.dir.put(filepath.Join(s.name, name), string(text))
}

func (s noteSet[T]) get(name string) (note T, ok bool) {
	err := json.Unmarshal([]byte(s.dir.get(filepath.Join(s.name, name))), &note)
	return note, err == nil
}

func (s noteSet[T]) remove(name string) { s.dir.take(filepath.Join(s.name, name)) }

// list returns all the notes, by name.
func (s noteSet[T]) list() (map[string]T, error) {
	files, err := os.ReadDir(s.dir.note(s.name))
	if errors.Is(err, fs.ErrPermission) {
		return nil, localError{fmt.Errorf("the hook cannot read its notes: %w", err)}
	}
	notes := map[string]T{}
	for _, file := range files {
		if note, ok := s.get(file.Name()); ok {
			notes[file.Name()] = note
		}
	}
	return notes, nil
}
