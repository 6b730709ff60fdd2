package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/guardian/guardian/internal/store/mark"
)

// ErrStateLost says that the store has gone backwards, as after a restore or a failover,
// and that no operator has accepted it yet.
var ErrStateLost = errors.New("the store has lost records")

// A lossError is [ErrStateLost] with its evidence and its remedy.
type lossError struct{ evidence string }

func (e lossError) Error() string {
	return fmt.Sprintf("%v: %s; put a newer copy in its place, or run `guardian accept-loss`", ErrStateLost, e.evidence)
}

func (lossError) Unwrap() error { return ErrStateLost }

// Epoch returns when a loss was last accepted, in Unix milliseconds, or 0.
func (rec *Recovery) Epoch(ctx context.Context) (int64, error) {
	const query = `SELECT coalesce(max(CAST(name AS bigint)), 0) FROM guardian.facts WHERE kind = $1`
	return value[int64](ctx, rec.s.conn, query, acceptedLoss)
}

// ReportLoss halts every replica until the epoch ends. It returns [ErrStateLost], with
// the evidence that was reported first.
func (rec *Recovery) ReportLoss(ctx context.Context, epoch int64, evidence string) error {
	first, err := rec.s.Establish(ctx, reportedLoss, strconv.FormatInt(epoch, 10), []byte(evidence))
	if err != nil {
		return fmt.Errorf("%w (other replicas could not be told: %w)", lossError{evidence}, err)
	}
	return lossError{string(first)}
}

// findLoss returns [ErrStateLost] if a loss has been reported in the epoch, or if one
// of the marks shows one. It then reports that.
func (rec *Recovery) findLoss(ctx context.Context, epoch int64, marks []mark.Mark) error {
	evidence, err := rec.s.Fact(ctx, reportedLoss, strconv.FormatInt(epoch, 10))
	if err != nil {
		return err
	}
	if evidence != nil {
		return lossError{string(evidence)}
	}
	missing, err := rec.s.firstMissing(ctx, epoch, marks)
	if missing == nil {
		return err
	}
	// A reader can still be connected to a former primary, so a writer has the last word.
	err = rec.s.write(ctx, func(tx conn) (err error) {
		missing, err = tx.firstMissing(ctx, epoch, marks)
		return err
	})
	if missing == nil {
		return err
	}
	return rec.ReportLoss(ctx, epoch, fmt.Sprintf("record %d of %q is gone", missing.Seq, missing.SessionID))
}

// firstMissing returns the first mark, of epoch or a later one, whose record is not stored.
func (c conn) firstMissing(ctx context.Context, epoch int64, marks []mark.Mark) (*mark.Mark, error) {
	for i, m := range marks {
		if m.Epoch < epoch || slices.Contains(marks[:i], m) {
			continue
		}
		const query = `SELECT true FROM guardian.records WHERE session_id = $1 AND seq = $2 AND hash = $3`
		stored, err := value[bool](ctx, c, query, m.SessionID, m.Seq, m.Hash.Bytes())
		if err != nil {
			return nil, err
		}
		if !stored {
			return &m, nil
		}
	}
	return nil, nil
}

// newestMark returns a mark of the record with the highest id, or nil if there is none.
func (c conn) newestMark(ctx context.Context, epoch int64) (*mark.Mark, error) {
	scan := func(rows *sql.Rows) (m mark.Mark, err error) {
		m.Epoch = epoch
		err = rows.Scan(&m.SessionID, &m.Seq, (*hashColumn)(&m.Hash))
		return m, err
	}
	return first(ctx, c, scan, `SELECT session_id, seq, hash FROM guardian.records ORDER BY id DESC LIMIT 1`)
}

// markFile names a file for each kind of database, since one data folder can serve both.
func (rec *Recovery) markFile() string {
	return filepath.Join(rec.s.at.Dir, rec.s.db.Dialect()+".mark")
}

func (rec *Recovery) readMarks() ([]mark.Mark, error) {
	marks, err := mark.Read(rec.markFile())
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the store has lost records; make the file readable: %w", err)
	}
	return marks, nil
}

func (rec *Recovery) openMarks(flag int) (*os.File, error) {
	return os.OpenFile(rec.markFile(), os.O_WRONLY|flag, 0o600)
}

// LeaveMark is for a command that has added a record, whose loss a server must notice. It
// leaves the mark in the data folder, if that is known to be a server's of this store.
// Otherwise it gives the replicas that are running the time to see the record.
func (rec *Recovery) LeaveMark(ctx context.Context) error {
	file, err := rec.openMarks(0)
	if err != nil {
		if rec.s.at.URL != "" {
			time.Sleep(reportTime)
		}
		return nil //nolint:nilerr // a command may be run far from any server's folder
	}
	defer file.Close()
	epoch, err := rec.Epoch(ctx)
	if err != nil {
		return err
	}
	marks, err := rec.readMarks()
	if err != nil {
		return err
	}
	missing, err := rec.s.firstMissing(ctx, epoch, marks)
	if err != nil {
		return err
	}
	var kept []mark.Mark
	if missing != nil {
		reported, err := rec.s.Fact(ctx, reportedLoss, strconv.FormatInt(epoch, 10))
		if reported == nil {
			time.Sleep(reportTime) // the folder may be another store's
			return err
		}
		kept = marks // they are the evidence of the loss
	}
	newest, err := rec.s.newestMark(ctx, epoch)
	if newest == nil {
		return err
	}
	return errors.Join(mark.Write(file, append(kept, *newest)), file.Sync())
}

// An Acceptance is the [Write] that ends an epoch in which records were lost.
type Acceptance struct {
	Evidence string // Evidence says how the loss was noticed.
	epoch    int64  // epoch is the one that it begins.
}

// Unaccepted returns the acceptance of the loss that the data folder shows or a replica
// has reported, or nil if there is none.
func (rec *Recovery) Unaccepted(ctx context.Context) (*Acceptance, error) {
	epoch, err := rec.Epoch(ctx)
	if err != nil {
		return nil, err
	}
	marks, err := rec.readMarks()
	if err != nil {
		return nil, err
	}
	err = rec.findLoss(ctx, epoch, marks)
	if err == nil {
		// A replica with another data folder may be about to report one.
		time.Sleep(2 * reportTime)
		err = rec.findLoss(ctx, epoch, nil)
	}
	loss, found := errors.AsType[lossError](err)
	if !found {
		return nil, err
	}
	// The new epoch must be the latest, whatever this machine's clock says.
	for _, m := range marks {
		epoch = max(epoch, m.Epoch)
	}
	return &Acceptance{Evidence: loss.evidence, epoch: max(epoch+1, time.Now().UnixMilli())}, nil
}

func (*Acceptance) row() string { return "epoch" }

func (a *Acceptance) apply(ctx context.Context, c conn) error {
	return c.exec(ctx, insertFact, acceptedLoss, strconv.FormatInt(a.epoch, 10), []byte(a.Evidence))
}
