// Package wholefile makes a file appear whole and durably, so that neither a
// reader nor a crash ever meets half of it.
package wholefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write writes a file into an existing folder. With [os.Link] as publish, it fails if the file
// exists; with [os.Rename], it replaces the file.
func Write(path string, data []byte, mode fs.FileMode, publish func(from, to string) error) error {
	folder := filepath.Dir(path)
	draft, err := os.CreateTemp(folder, ".guardian-draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if mode != 0o600 { // the draft is 0600 already, and some file systems refuse any chmod
		err = errors.Join(err, draft.Chmod(mode))
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := publish(draft.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(folder); err == nil {
		_ = dir.Sync() // not every system can sync a folder
		return dir.Close()
	}
	return nil
}
