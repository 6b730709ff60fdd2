// Package mark remembers, outside a store, how far that store has come.
//
// A backup or a standby holds every commit up to some moment and none after it. So
// a store that still has the records which were committed last has lost nothing.
package mark

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/guardian/guardian/pkg/auditchain"
)

// A Mark names a record that is known to have been committed.
type Mark struct {
	// Epoch is the store's epoch at that time: when a loss was last accepted, in
	// Unix milliseconds, or 0. A store may lack the records of earlier epochs.
	Epoch     int64           `json:"epoch"`
	SessionID string          `json:"session_id"`
	Seq       int64           `json:"seq"`
	Hash      auditchain.Hash `json:"hash"`
}

// A Precondition is what a store must be like for a record to go in.
type Precondition struct {
	Instance string // Instance names the run of the server, or the opening of the file.
	Schema   int    // Schema is the newest version that the schema may have.
	Epoch    int64  // Epoch must have no reported loss.
	Marks    []Mark // Marks name records that must all be there.
}

// ErrChanged is the error of a commit whose [Precondition] did not hold.
var ErrChanged = errors.New("the store is not as it was when it was last checked")

// Write puts marks at the start of a file, one to a line with its checksum.
//
// It takes one system call and no lock, because it precedes every answer. Whatever it
// leaves of earlier contents is either an older mark, which is still true, or a part
// of a line, which [Read] skips.
func Write(file *os.File, marks []Mark) error {
	var text []byte
	for _, m := range marks {
		line, err := json.Marshal(m)
		if err != nil {
			return err
		}
		text = fmt.Appendf(text, "%s %s\n", checksum(line), line)
	}
	_, err := file.WriteAt(text, 0)
	return err
}

// Read returns the marks in the file at path, which need not exist.
func Read(path string) (marks []Mark, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for line := range bytes.Lines(text) {
		sum, object, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		var m Mark
		if string(sum) == checksum(object) && json.Unmarshal(object, &m) == nil {
			marks = append(marks, m)
		}
	}
	return marks, err
}

func checksum(data []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(data)) }
