package sqlite

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"

	sqlite3 "modernc.org/sqlite/lib"
)

var errDamaged = errors.New("the file is damaged")

// quickCheck reads the whole database through a new connection, which has no page cached.
// It is read-only, so that closing it does not write the log into the main file.
func (db *DB) quickCheck(parameters string) error {
	fresh, err := sql.Open("sqlite", db.uri+"&mode=ro"+parameters)
	if err != nil {
		return err
	}
	defer fresh.Close()
	var result string
	err = fresh.QueryRow(`PRAGMA quick_check(1)`).Scan(&result)
	code := errorCode(err)
	if code&0xff == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || code == sqlite3.SQLITE_IOERR_SHORT_READ {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err == nil && result != "ok" {
		return fmt.Errorf("%w: %s", errDamaged, result)
	}
	return err
}

// The parameters of quickCheck.
const (
	withLog    = ""
	withoutLog = "&immutable=1"
)

// dropForeignLog sets aside a write-ahead log that a crash left behind, if a backup has
// since taken the place of its main file. SQLite would apply the one to the other.
func (db *DB) dropForeignLog() error {
	wal, err := os.Stat(db.path + suffixes[walFile])
	if err != nil || wal.Size() == 0 || changeTime(db.path).Before(wal.ModTime()) {
		return nil //nolint:nilerr // there is no log, or it was written beside this main file
	}
	if !errors.Is(db.quickCheck(withLog), errDamaged) || db.quickCheck(withoutLog) != nil {
		return nil
	}
	if err := db.setLogAside(); err != nil {
		return err
	}
	_ = os.Remove(db.path + suffixes[indexFile]) // another process may be first
	return nil
}

// setLogAside copies the write-ahead log and then empties it. To rename it would leave it
// open, and closing a connection would write it into the main file.
func (db *DB) setLogAside() error {
	wal := db.path + suffixes[walFile]
	frames, err := os.ReadFile(wal)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(frames) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if err := os.WriteFile(wal+".old", frames, 0o600); err != nil {
		return err
	}
	return os.Truncate(wal, 0)
}
