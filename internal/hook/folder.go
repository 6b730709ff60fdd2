package hook

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/guardian/guardian/internal/secret"
)

const (
	maxLog   = 1 << 20 // and as much again in the file before it
	noteLife = 30 * 24 * time.Hour
)

// A folder holds the log of failures, and the notes that one hook process
// leaves for a later one. Most events touch neither.
type folder string

func (f folder) logFile() string { return filepath.Join(string(f), "failures.log") }

func (f folder) note(name string) string { return filepath.Join(string(f), "notes", name) }

// log records a failure if it can. The host is told of it either way.
func (f folder) log(h *Host, e *event, cause error) {
	if info, err := os.Stat(f.logFile()); err == nil && info.Size() >= maxLog {
		_ = os.Rename(f.logFile(), f.logFile()+".1")
	}
	_ = os.MkdirAll(string(f), 0o700)
	file, err := os.OpenFile(f.logFile(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	tidy := func(text string) string { return fmt.Sprintf("%.500s", secret.Mask(text)) }
	slog.New(slog.NewJSONHandler(file, nil)).Error("hook failed",
		"host", h.Name, "event", tidy(e.name), "session", tidy(e.session), "tool", tidy(e.tool), "cause", tidy(cause.Error()))
}

func (f folder) put(name, text string) error {
	err := os.MkdirAll(f.note(""), 0o700)
	if err == nil {
		err = os.WriteFile(f.note(name), []byte(text), 0o600)
	}
	if err != nil {
		return localError{err}
	}
	return nil
}

// get returns a note, or "" if there is none.
func (f folder) get(name string) string {
	text, _ := os.ReadFile(f.note(name))
	return string(text)
}

// take removes a note and returns it. Of several processes, only one gets it.
func (f folder) take(name string) string {
	if text := f.get(name); text != "" && os.Remove(f.note(name)) == nil {
		return text
	}
	return ""
}

// prune removes the notes that nobody came for.
func (f folder) prune() {
	notes, _ := os.ReadDir(f.note(""))
	for _, note := range notes {
		if info, err := note.Info(); err == nil && time.Since(info.ModTime()) > noteLife {
			_ = os.Remove(f.note(note.Name()))
		}
	}
}
