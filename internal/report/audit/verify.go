// Package audit keeps the log checkable, and checks it. It seals records into
// signed checkpoints, exports them with proofs, and verifies a store or an export.
package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/internal/text/bom"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxLine is more than the largest request can make of a line.
const maxLine = 256 << 20

// A Verifier checks a log against what the auditor brings. The zero Verifier
// checks only that the log agrees with itself.
type Verifier struct {
	Keys *acs.KeySet
	// Checkpoint is a note that was kept elsewhere. It needs Keys.
	Checkpoint []byte
	// Require is an algorithm that must have signed it, beyond those that always do.
	Require string
	// Complete fails a log that is not proven to hold every record of Checkpoint.
	Complete bool
	Progress func(records int64)
	// Each is shown every receipt whose chain is whole up to it. Its error ends the run.
	Each func(*auditchain.Receipt) error
}

// Store verifies every record of a store.
func (v Verifier) Store(ctx context.Context, s *store.Store) (*Report, error) {
	last, err := s.Tree.LastSeal(ctx)
	if err != nil {
		return nil, err
	}
	c := v.start()
	defer c.heads.close()
	c.adopt(last.Note)
	p, err := newProver(newTree(ctx, s), c.own)
	if err != nil {
		return nil, err
	}
	for row, err := range s.Extract(ctx, store.Query{}) {
		var at place
		if err == nil {
			at, err = p.place(row.ID)
		}
		if err == nil {
			err = c.add(ctx, row.Record, at, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return c.finish(), nil
}

// errNotExport is the error for a file in which no line is a record.
var errNotExport = errors.New("it is not an export, such as `guardian audit export` writes")

var errLaterFormat = errors.New("the export is of a later format than " + exportFormat +
	"; verify it with a newer Guardian")

func isOfLaterFormat(first []byte) bool {
	var l struct {
		Format string `json:"format"`
	}
	_ = json.Unmarshal(first, &l) // what is no record has no format
	return !isKnown(l.Format) && strings.HasPrefix(l.Format, "guardian-export/")
}

func isKnown(format string) bool { return format == bareFormat || format == exportFormat }

// Export verifies an export. It needs no store, and trusts no key in the file.
func (v Verifier) Export(ctx context.Context, r io.Reader) (*Report, error) {
	c := v.start()
	defer c.heads.close()
	c.follows = checkExported
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 1<<16), maxLine)
	more, garbled := false, false
	for lines.Scan() && ctx.Err() == nil {
		c.line++
		text := bytes.TrimSpace(bom.Trim(lines.Bytes()))
		if len(text) == 0 {
			continue
		}
		if c.report.Records == 0 && isOfLaterFormat(text) {
			return nil, errLaterFormat
		}
		var l line
		err := json.Unmarshal(text, &l, json.RejectUnknownMembers(true))
		if err != nil || l.Format != "" && !isKnown(l.Format) {
			c.fail("it is not a record")
			garbled = true
			continue
		}
		if c.report.Records == 0 {
			c.report.Partial = l.Partial
			c.adopt([]byte(l.Checkpoint))
		} else if l.Format != "" || l.Partial || l.Checkpoint != "" || more != c.report.Partial {
			c.fail("it does not follow from the line before; was one export appended to another?")
		}
		more = l.More
		record := auditchain.Record{SessionID: l.SessionID, Seq: l.Seq, Hash: l.Hash, Receipt: l.Receipt}
		record.Parts = auditchain.Parts{
			Entry: l.Entry, Change: []byte(l.Change), Payload: l.Payload, Details: l.Details, User: l.User,
		}
		if err := c.add(ctx, record, l.place, l.After); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(lines.Err(), ctx.Err()); err != nil {
		return nil, err
	}
	c.line = 0
	switch empty := c.report.Records == 0; {
	case empty && garbled:
		return nil, errNotExport
	case empty && v.Checkpoint == nil:
		c.fail("the export is empty; only a --checkpoint of no records can show that the log was")
	case more:
		c.fail("the export is cut short")
	}
	if v.Keys != nil && c.firstUnsealed != nil {
		// Anyone could have written these. In a store they are merely new.
		c.firstUnsealed.Problem = "no checkpoint covers it; export again once it is sealed, or with --checkpoint"
		c.note(c.firstUnsealed)
	}
	return c.finish(), nil
}

// checkExported also accepts a line that a JSON tool has spelt anew.
func checkExported(head auditchain.Head, r auditchain.Record) (*auditchain.Receipt, error) {
	if receipt, err := head.CheckParts(r); err == nil {
		return receipt, nil
	}
	for _, part := range []*[]byte{&r.Receipt, &r.Entry, &r.Payload, &r.Details, &r.User} {
		if canonical, err := acs.Parse(*part); err == nil {
			*part = canonical.Bytes()
		}
	}
	return head.CheckParts(r)
}
