// Package input reads the files that a user gives to a command, and marks the errors
// that are the user's to correct. A command ends with exit code 2 on those.
package input

import (
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/guardian/guardian/internal/text/bom"
)

// An Error is a mistake in a flag, an argument, a setting or a file.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Invalid returns err as an [Error], or nil if err is nil.
func Invalid(err error) error {
	if err == nil {
		return nil
	}
	if bare, ok := err.(*fs.PathError); ok { //nolint:errorlint // one that is wrapped has its remedy
		err = fmt.Errorf("%s: %w; check the path", bare.Path, bare.Err)
	}
	return Error{err}
}

// Errorf returns a new [Error].
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

// Open opens a file, or standard input for "-".
func Open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	file, err := os.Open(path)
	return file, Invalid(err)
}

// ReadText reads up to limit bytes of what [Open] opens, and drops byte order marks.
func ReadText(path string, limit int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return bom.Trim(data), Invalid(err)
}
