package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/guardian/guardian/internal/redact"
)

// maxLogBytes is the size at which the log starts again. The part before is kept as NAME.1.
const maxLogBytes = 1 << 20

// Log returns the path of an automatic Guardian's log.
func (f Folder) Log() string { return filepath.Join(string(f), "guardian.log") }

// A LogFile is a log of bounded size.
type LogFile struct{ file *os.File }

// OpenLog opens the log for appending.
func (f Folder) OpenLog() (LogFile, error) {
	file, err := os.OpenFile(f.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	return LogFile{file}, err
}

// Write implements [io.Writer].
func (l LogFile) Write(line []byte) (int, error) {
	l.trim()
	return l.file.Write(line)
}

// Close closes the file.
func (l LogFile) Close() error { return l.file.Close() }

// trim empties a full log, and returns its size. It copies the file where others would rename
// it, because the file is also the server's standard error, to which a crash is reported.
func (l LogFile) trim() int64 {
	info, err := l.file.Stat()
	if err != nil {
		return 0
	}
	if info.Size() < maxLogBytes {
		return info.Size()
	}
	if data, err := os.ReadFile(l.file.Name()); err == nil {
		_ = os.WriteFile(l.file.Name()+".1", data, 0o600) // On a full disk, the old part is lost.
	}
	_ = os.Truncate(l.file.Name(), 0)
	return 0
}

// errorSince returns the error that a server printed after an offset, or else its exit status.
func (l LogFile) errorSince(offset int64, status error) string {
	data, _ := os.ReadFile(l.file.Name())
	if offset <= int64(len(data)) {
		data = data[offset:]
	}
	_, message, found := strings.Cut("\n"+string(data), "\nguardian: ")
	if !found {
		return fmt.Sprintf("it ended at once (%v)", status)
	}
	return redact.Long(strings.Join(strings.Fields(message), " "))
}
