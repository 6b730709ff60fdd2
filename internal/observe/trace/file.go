package trace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/text/inert"
)

// An ocsfFile is the sink that appends OCSF events to a file, as JSON Lines.
type ocsfFile struct {
	path string
	file atomic.Pointer[os.File] // no lock, which a stuck write would hold against reopen
	torn bool                    // the last write ended inside a line; the queue's goroutine owns it
}

func openOCSF(path string) (*ocsfFile, error) {
	f := &ocsfFile{path: path}
	return f, f.reopen()
}

func (f *ocsfFile) reopen() error {
	// Without O_NONBLOCK, a named pipe that nobody reads would never open.
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return fmt.Errorf("ocsf-file cannot be written; make its folder, or choose another: %w", err)
	}
	if old := f.file.Swap(file); old != nil {
		return old.Close()
	}
	return nil
}

func (f *ocsfFile) write(r *report) error {
	var lines []byte
	if f.torn {
		lines = append(lines, '\n')
	}
	for _, event := range r.ocsf() {
		line, err := json.Marshal(event, json.Deterministic(true))
		if err != nil {
			return err
		}
		lines = append(append(lines, inert.JSON(string(line))...), '\n')
	}
	for {
		file := f.file.Load()
		n, err := file.Write(lines)
		if n > 0 {
			f.torn = lines[n-1] != '\n'
		}
		if n > 0 || !errors.Is(err, os.ErrClosed) || file == f.file.Load() {
			return err
		}
	}
}

func (f *ocsfFile) close(context.Context) error { return f.file.Load().Close() }
