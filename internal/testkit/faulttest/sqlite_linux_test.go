package faulttest

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/testkit/storetest"
)

// A limit on the size of files stands in for a full disk, since it takes no privilege. Writes past it fail with EFBIG.
func TestSQLiteDiskFills(t *testing.T) {
	t.Parallel()
	l := startLoad(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 1), everyTool...)
	r := l.replicas[0]

	// The write-ahead log reaches this before SQLite would empty it, and in the middle of a page.
	lift := r.limitFiles(1_000_001)
	l.awaitOutage()
	await(t, "/readyz to fail", func() bool { return !r.ready() })
	l.stop()
	if r.ready() {
		t.Error("ready with a full disk")
	}
	lift()
	if !r.ready() {
		t.Error("not ready with room on the disk, until a step comes")
	}
	l.resume()
	l.check()
}

// limitFiles keeps the replica from writing past an offset in any file.
func (r *replica) limitFiles(size uint64) (lift func()) {
	prlimit := func(limit, old *unix.Rlimit) {
		if err := unix.Prlimit(r.cmd.Process.Pid, unix.RLIMIT_FSIZE, limit, old); err != nil {
			r.t.Fatal(err)
		}
	}
	var usual unix.Rlimit
	prlimit(nil, &usual)
	prlimit(&unix.Rlimit{Cur: size, Max: usual.Max}, nil)
	return func() { prlimit(&usual, nil) }
}

func TestSQLiteIsLockedByAnotherProcess(t *testing.T) {
	t.Parallel()
	l := startLoad(newCluster(t, product, store.Location{Dir: t.TempDir()}, "", 1), everyTool...)
	db := l.sql()
	db.SetMaxOpenConns(1)
	storetest.Exec(t, db, `BEGIN IMMEDIATE`)
	l.awaitOutage()
	storetest.Exec(t, db, `ROLLBACK`)
	l.check()
}
