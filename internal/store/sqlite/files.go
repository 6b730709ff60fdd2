package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/guardian/guardian/internal/store/mark"
)

// SQLite goes on committing to a file that has been removed or replaced, and does not
// notice one that is copied over. So a server looks at the files around each commit. If
// they have changed, it closes every connection and opens what is then at the path.

// ErrRemoved says that there is no database at the path any more.
var ErrRemoved = errors.New("the SQLite file was removed")

var (
	errMoved       = fmt.Errorf("%w: one of its files was removed or replaced", mark.ErrChanged)
	errOverwritten = fmt.Errorf("%w: something other than SQLite wrote to its files", mark.ErrChanged)
)

// The files of a database, as indexes of suffixes.
const (
	mainFile = iota
	walFile
	indexFile
)

var suffixes = [...]string{mainFile: "", walFile: "-wal", indexFile: "-shm"}

// A fileWatch follows the files of a database. The zero value follows nothing.
type fileWatch struct {
	// reopening is held throughout Instance, and guards the next three fields.
	reopening sync.Mutex
	// holder keeps one connection open, because SQLite removes the write-ahead log with
	// the last one. It is nil while the files are closed.
	holder *sql.DB
	// released is true once the files that were open are ready to be closed.
	released bool
	closed   bool

	openings atomic.Int64

	mu sync.Mutex
	// index is the index of the write-ahead log. It stays open for as long as any
	// connection does, because closing it drops this process's locks on the file.
	index  *os.File
	last   fileState
	change error // change is what has happened to the files since they were opened, or nil.
}

// A fileState is the result of one look at the files.
type fileState struct {
	files         [len(suffixes)]fs.FileInfo // A file that is missing is nil.
	before, after checkpointState
}

// A checkpointState changes whenever SQLite, in any process, writes to the main file or
// shortens the write-ahead log. See "The WAL-Index Header" in SQLite's walformat.html.
type checkpointState struct {
	salt                  [8]byte
	backfilled, attempted [4]byte
	empty                 bool // empty is true if the log has no frames.
	idle                  bool // idle is true if it could be read, and no checkpoint is under way.
}

func readCheckpointState(index *os.File) checkpointState {
	var header [132]byte
	_, err := index.ReadAt(header[:], 0)
	s := checkpointState{
		empty:      [4]byte(header[16:]) == [4]byte{},
		salt:       [8]byte(header[32:]),
		backfilled: [4]byte(header[96:]),
		attempted:  [4]byte(header[128:]),
	}
	s.idle = err == nil && s.backfilled == s.attempted
	return s
}

// stat returns the state of the files. The caller holds mu.
func (db *DB) stat() (s fileState) {
	s.before = readCheckpointState(db.watch.index)
	for i, suffix := range suffixes {
		s.files[i], _ = os.Stat(db.path + suffix) // one that cannot be found is as good as gone
	}
	s.after = readCheckpointState(db.watch.index)
	return s
}

// CheckFiles returns nil if what has been committed is in the files at the database's path.
// It always does until [DB.Instance] is called.
func (db *DB) CheckFiles() error {
	w := &db.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.change != nil || w.index == nil {
		return w.change
	}
	last, now := w.last, db.stat()
	for i := range suffixes {
		if !os.SameFile(last.files[i], now.files[i]) {
			w.change = errMoved
			return w.change
		}
	}
	written := !sameContents(last.files[mainFile], now.files[mainFile])
	cut := now.files[walFile].Size() < last.files[walFile].Size() && !last.before.empty
	if (written || cut) && last.before.idle && last.before == now.after {
		w.change = errOverwritten
	}
	w.last = now
	return w.change
}

func sameContents(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// A guardedConnector makes no connection to files that have changed, which would pair one
// database with the write-ahead log of another.
type guardedConnector struct {
	driver.Connector
	db *DB
}

func (c guardedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if err := c.db.CheckFiles(); err != nil {
		return nil, err
	}
	return c.Connector.Connect(ctx)
}

// Instance names this opening of the files, after opening them again if they have changed.
func (db *DB) Instance(ctx context.Context) (string, error) {
	w := &db.watch
	w.reopening.Lock()
	defer w.reopening.Unlock()
	if w.closed {
		return "", sql.ErrConnDone
	}
	if change := db.CheckFiles(); change != nil {
		if err := db.detach(ctx, change); err != nil {
			return "", err
		}
		if err := db.awaitCopy(ctx); err != nil {
			return "", err
		}
		if err := db.quickCheck(withLog); err != nil {
			return "", fmt.Errorf("%s cannot be used; restore it from a backup: %w", db, err)
		}
	}
	if w.holder == nil {
		if err := db.attach(); err != nil {
			return "", err
		}
	}
	return db.instance(), nil
}

func (db *DB) instance() string { return strconv.FormatInt(db.watch.openings.Load(), 10) }

// attach starts to follow the files that are at the path.
func (db *DB) attach() error {
	holder, err := sql.Open("sqlite", db.source)
	if err != nil {
		return err
	}
	// After a crash, the index shows a checkpoint under way until one is made.
	_, err = holder.Exec(`PRAGMA journal_mode = WAL; SELECT count(*) FROM sqlite_master; PRAGMA wal_checkpoint`)
	if err != nil {
		return errors.Join(err, holder.Close())
	}
	index, err := os.Open(db.path + suffixes[indexFile])
	if err != nil {
		return errors.Join(err, holder.Close())
	}
	w := &db.watch
	w.holder, w.released = holder, false
	w.openings.Add(1)
	db.keepIdle(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.index, w.change = index, nil
	w.last = db.stat()
	return nil
}

// detach closes the files that have changed. If ctx ends first, a later call goes on.
func (db *DB) detach(ctx context.Context, change error) error {
	w := &db.watch
	if w.holder == nil {
		return nil
	}
	if !w.released {
		if err := db.release(ctx, change); err != nil {
			return err
		}
		w.released = true
	}
	db.keepIdle(false)
	for db.read.Stats().OpenConnections+db.write.Stats().OpenConnections > 0 {
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return db.unwatch()
}

// unwatch closes what attach opened. Every other connection must be closed already.
func (db *DB) unwatch() error {
	w := &db.watch
	if w.holder == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := errors.Join(w.holder.Close(), w.index.Close())
	w.holder, w.index = nil, nil
	return err
}

// release saves what the open write-ahead log holds, and keeps it from being applied to
// another database.
func (db *DB) release(ctx context.Context, change error) error {
	if errors.Is(change, errOverwritten) {
		if err := db.awaitCopy(ctx); err != nil {
			return err
		}
		// A file that was only touched still fits its log.
		err := db.quickCheck(withLog)
		if !errors.Is(err, errDamaged) {
			return err
		}
		if err := db.setLogAside(); err != nil {
			return err
		}
	} else {
		// This makes the main file whole by itself, wherever it is now.
		var busy bool
		err := db.watch.holder.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, new(int), new(int))
		if err != nil {
			return err
		}
		if busy {
			return change
		}
	}
	for _, i := range []int{walFile, indexFile} {
		if now, _ := os.Stat(db.path + suffixes[i]); os.SameFile(now, db.watch.last.files[i]) {
			_ = os.Remove(db.path + suffixes[i]) // another process may be first
		}
	}
	return nil
}

// awaitCopy returns once the main file has stopped changing.
func (db *DB) awaitCopy(ctx context.Context) error {
	for last := fs.FileInfo(nil); ; {
		now, err := os.Stat(db.path)
		if errors.Is(err, fs.ErrNotExist) {
			// What was written over is gone too, so there is nothing left to examine.
			db.watch.mu.Lock()
			defer db.watch.mu.Unlock()
			db.watch.change = errMoved
			return ErrRemoved
		}
		if err != nil || last != nil && sameContents(last, now) {
			return err
		}
		if err := pause(ctx, 200*time.Millisecond); err != nil {
			return err
		}
		last = now
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
