package history

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/guardian/guardian/internal/text/input"
)

// A session is the files of one conversation and its subagents.
type session struct {
	id    string
	start time.Time
	files []string
}

// findSessions groups the transcripts in a folder, or the one file that root names,
// into sessions. The oldest comes first.
func findSessions(root string, report *Report) ([]*session, error) {
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil, input.Errorf("%w; give a folder of transcripts, such as ~/.claude/projects", err)
	}
	sessions := map[string]*session{}
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			report.skipFile(path, err)
			return nil
		}
		if entry.IsDir() || path != root && !strings.EqualFold(filepath.Ext(path), ".jsonl") {
			return nil
		}
		first, err := firstMessage(path)
		if err != nil {
			report.skipFile(path, err)
			return nil
		}
		// A fork starts with rows that it has copied from another session.
		id, name := first.SessionID, strings.TrimSuffix(entry.Name(), filepath.Ext(path))
		if !first.IsSidechain && uuid.Validate(name) == nil {
			id = name
		}
		s := cmp.Or(sessions[id], &session{id: id, start: first.Time})
		if first.Time.Before(s.start) {
			s.start = first.Time
		}
		s.files, sessions[id] = append(s.files, path), s
		return nil
	})
	return slices.SortedFunc(maps.Values(sessions), func(a, b *session) int {
		return cmp.Or(a.start.Compare(b.start), cmp.Compare(a.id, b.id))
	}), err
}

// firstMessage returns the first row of a file that is part of a conversation.
func firstMessage(path string) (first *row, err error) {
	_, err = readFile(path, func(r *row) bool {
		first = r
		return false
	})
	if first == nil {
		return nil, cmp.Or(err, errNoMessages)
	}
	return first, nil
}

// readFile is [readRows] for a file. It does not open a pipe or a device, which may never end.
func readFile(path string, yield func(*row) bool) (badLines int, err error) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return 0, err
	}
	file, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return readRows(file, yield)
}

// rows returns the session's rows in the order of time, each once. A subagent's
// may be both in its own file and in its parent's.
func (s *session) rows(report *Report) (rows []*row) {
	seen := map[string]bool{}
	for _, path := range s.files {
		var latest time.Time
		badLines, err := readFile(path, func(r *row) bool {
			if r.Time.Before(latest) {
				r.Time = latest // the order within a file is right, whatever the clock said
			}
			latest = r.Time
			if r.UUID == "" || !seen[r.UUID] {
				r.file, seen[r.UUID] = path, true
				rows = append(rows, r)
			}
			return true
		})
		if err != nil {
			report.skipFile(path, err)
		}
		if badLines > 0 {
			report.SkippedLines[path] = badLines
		}
	}
	slices.SortStableFunc(rows, func(a, b *row) int { return a.Time.Compare(b.Time) })
	return rows
}
