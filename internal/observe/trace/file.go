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

// A fileSink appends OCSF events to a file, as JSON Lines.
type fileSink struct {
	path string
	file atomic.Pointer[os.File] // A lock would let a stuck write block reopen.
	// torn is true if the last write ended inside a line. The queue's goroutine owns it.
	torn bool
}

func (f *fileSink) reopen() error {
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

func (f *fileSink) write(r *report) error {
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
	// The write is repeated only if reopen closed the file beneath it.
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

func (f *fileSink) close(context.Context) error { return f.file.Load().Close() }
