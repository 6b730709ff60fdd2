package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/guardian/guardian/internal/session"
	"github.com/guardian/guardian/pkg/auditchain"
)

// maxFaults is how many faults a report names.
const maxFaults = 100

// A Report is the result of verifying a log.
type Report struct {
	OK bool `json:"ok"`
	// Complete says that the log has every record of the auditor's checkpoint.
	Complete bool `json:"complete"`
	Partial  bool `json:"partial"` // Partial is true if the export says that it is a selection.

	Records  int64 `json:"records"`
	Sessions int64 `json:"sessions"`
	Sealed   int64 `json:"sealed"` // Sealed counts the records under the log's own checkpoint.
	Erased   int64 `json:"erased"` // Erased counts the payloads that were stored and are gone.

	// Checkpoint is the auditor's, and Signatures are the algorithms that signed it.
	Checkpoint *auditchain.Checkpoint `json:"checkpoint,omitzero"`
	Signatures []string               `json:"signatures,omitempty"`

	Unproven []string            `json:"unproven"` // Unproven lists what OK does not say.
	Faults   []*auditchain.Fault `json:"faults"`   // Faults are in the log's order, one for a session at most.
}

// A check is one run of a [Verifier], over records in the order of the tree.
type check struct {
	Verifier
	report Report
	heads  *heads
	// follows is how a record is checked against the head of its session.
	follows func(auditchain.Head, auditchain.Record) (*auditchain.Receipt, error)
	line    int64 // line is the current line of an export.

	own  auditchain.Checkpoint // own is the one that came with the log.
	walk *auditchain.Walk
	// misplaced is set once a record is out of place in the tree. Every later one would be too.
	misplaced     bool
	prefix        frontier // prefix has the records that the auditor's checkpoint covers.
	firstUnsealed *auditchain.Fault
}

func (v Verifier) start() *check {
	c := &check{Verifier: v, heads: newHeads(), follows: auditchain.Head.Check, walk: auditchain.Checkpoint{}.Walk()}
	if v.Checkpoint == nil {
		return c
	}
	kept, signatures, err := auditchain.OpenCheckpoint(v.Checkpoint, v.Keys)
	switch {
	case err != nil:
		c.fail("the checkpoint that was given: %v", err)
	case v.Require != "" && !slices.Contains(signatures, v.Require):
		c.fail("the checkpoint that was given: it has no %s signature", v.Require)
	default:
		c.report.Checkpoint, c.report.Signatures = &kept, signatures
	}
	return c
}

// adopt takes the checkpoint that the log's proofs lead to.
func (c *check) adopt(note []byte) {
	if len(note) == 0 {
		return
	}
	var err error
	if c.Keys == nil {
		c.own, err = auditchain.ParseCheckpoint(note)
	} else {
		c.own, _, err = auditchain.OpenCheckpoint(note, c.Keys)
	}
	c.walk = c.own.Walk()
	if err != nil {
		c.misplaced = true
		c.fail("the log's own checkpoint: %v", err)
	}
}

// add checks the next record. The error is one of the temporary file.
func (c *check) add(ctx context.Context, r auditchain.Record, at place, after *anchor) error {
	c.report.Records++
	if c.Progress != nil {
		c.Progress(c.report.Records)
	}
	head, known, err := c.heads.get(r.SessionID)
	if err != nil {
		return err
	}
	if !known && !session.IsStream(r.SessionID) {
		c.report.Sessions++
	}
	if after != nil && !known && c.report.Partial && r.Seq > 1 {
		head.Seq, head.Hash, head.ChainHash = r.Seq-1, after.Hash, after.ChainHash
	} else if after != nil {
		c.fail(`it has an "after", which belongs only where a partial export joins a session`)
	}

	if head.Seq != broken {
		if head, err = c.advance(head, r); err != nil {
			return err
		}
	}
	if !c.misplaced {
		fault := c.locate(r, at)
		c.misplaced = fault != nil
		if fault != nil && head.Seq != broken {
			c.note(fault)
		}
	}
	return c.heads.put(ctx, head)
}

// advance returns the head after r, whose Seq is broken if r does not follow.
func (c *check) advance(head auditchain.Head, r auditchain.Record) (_ auditchain.Head, err error) {
	receipt, err := c.follows(head, r)
	if fault, ok := errors.AsType[*auditchain.Fault](err); ok {
		c.note(fault)
		head.Seq = broken
		return head, nil
	}
	if r.Payload == nil && !receipt.PayloadDigest.IsZero() {
		c.report.Erased++
	}
	if c.Each != nil {
		err = c.Each(receipt)
	}
	r.ChainHash = receipt.ChainHash
	return head.Advance(r), err
}

// locate checks that r is where the tree has it.
func (c *check) locate(r auditchain.Record, at place) *auditchain.Fault {
	fault := func(format string, args ...any) *auditchain.Fault {
		problem := fmt.Sprintf(format, args...)
		return &auditchain.Fault{SessionID: r.SessionID, Seq: r.Seq, Line: c.line, Problem: problem}
	}
	next, whole := c.report.Sealed, !c.report.Partial
	switch {
	case at.Leaf == nil && whole && next < c.own.Size:
		return fault("it is not in the checkpoint, but stands where leaf %d should", next)
	case at.Leaf == nil:
		if c.firstUnsealed == nil {
			c.firstUnsealed = fault("")
		}
		return nil
	case whole && *at.Leaf > next:
		return fault("the sealed record before it, leaf %d, is missing", next)
	case !c.walk.Check(*at.Leaf, r.Hash, at.Proof):
		return fault("it is not what the checkpoint has at leaf %d", *at.Leaf)
	}
	c.report.Sealed++
	if c.report.Checkpoint != nil && next < c.report.Checkpoint.Size {
		c.prefix.add(auditchain.Leaf(r.Hash))
	}
	return nil
}

func (c *check) finish() *Report {
	r, kept := &c.report, c.report.Checkpoint
	switch {
	case c.misplaced:
	case r.Partial && kept != nil && c.own != *kept:
		c.fail("its proofs are for a checkpoint of %d records, which is not the one given; "+
			"export again with --checkpoint", c.own.Size)
	case r.Partial:
	case r.Sealed < c.own.Size:
		c.fail("the log ends after %d records, but its own checkpoint has %d", r.Sealed, c.own.Size)
	case kept == nil || kept.Size == 0:
	case r.Sealed < kept.Size:
		c.fail("the log has %d sealed records, but the checkpoint has %d: "+
			"it was cut short, restored from a backup, or exported earlier", r.Sealed, kept.Size)
	case c.prefix.root() != kept.Root:
		c.fail("the first %d records are not those of the checkpoint: "+
			"the log was rewritten, or restored and then continued", kept.Size)
	}
	r.Complete = r.Faults == nil && kept != nil && (!r.Partial || r.Sealed == kept.Size)
	switch {
	case !c.Complete || r.Complete || r.Faults != nil:
	case kept == nil:
		c.fail("completeness was asked for, and only --checkpoint can prove it")
	default:
		c.fail("completeness was asked for, but this is a partial export, with %d of the checkpoint's %d records",
			r.Sealed, kept.Size)
	}
	r.OK = r.Faults == nil
	if r.OK {
		c.listUnproven()
	}
	return r
}

// listUnproven lists what a log that passed could still be hiding.
func (c *check) listUnproven() {
	r := &c.report
	say := func(format string, args ...any) { r.Unproven = append(r.Unproven, fmt.Sprintf(format, args...)) }
	switch {
	case r.Checkpoint == nil:
		say("completeness is unproven: without --checkpoint, a cut tail, a dropped session or a restored backup would not show")
	case !r.Partial && r.Records > r.Checkpoint.Size:
		newer := r.Records - r.Checkpoint.Size
		say("records newer than the checkpoint: %d; it cannot show whether any were dropped after it", newer)
	}
	if r.Partial && !r.Complete {
		say("completeness is unproven: a partial export cannot show that no session, and no start or end of one, was left out")
	}
	if c.Keys == nil && r.Sealed > 0 {
		say("no signature was checked, for there are no public keys; give --keys")
	}
	if r.Sealed < r.Records {
		say("records not yet sealed: %d; only their chains were checked", r.Records-r.Sealed)
	}
	if r.Erased > 0 {
		say("payloads erased or left out: %d", r.Erased)
	}
}

func (c *check) fail(format string, args ...any) {
	c.note(&auditchain.Fault{Problem: fmt.Sprintf(format, args...)})
}

func (c *check) note(fault *auditchain.Fault) {
	fault.Line = cmp.Or(fault.Line, c.line)
	if len(c.report.Faults) < maxFaults {
		c.report.Faults = append(c.report.Faults, fault)
	}
}
