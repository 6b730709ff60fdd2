// Package wholefile makes a file appear whole and durably, so that neither a
// reader nor a crash ever meets half of it.
package wholefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write makes a file in a folder that exists. To publish with [os.Link] is to
// fail if the file is there already; with [os.Rename], to replace it.
func Write(path string, data []byte, mode fs.FileMode, publish func(from, to string) error) error {
	folder := filepath.Dir(path)
	draft, err := os.CreateTemp(folder, ".guardian-draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(data)
	if mode != 0o600 { // a draft has that one, and some file systems refuse any change
		err = errors.Join(err, draft.Chmod(mode))
	}
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := publish(draft.Name(), path); err != nil {
		return err
	}
	if dir, err := os.Open(folder); err == nil {
		_ = dir.Sync() // not every system can
		return dir.Close()
	}
	return nil
}
