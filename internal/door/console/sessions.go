package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/operator"
	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	maxVerified = 40 * pageSize // how many records of a session one page verifies
	maxEffects  = 10 * pageSize // how many effects one page shows
)

// An event is a record on a page.
type event struct {
	*auditchain.Receipt
	Hash      auditchain.Hash
	Fault     string
	Preview   string
	Absent    string // why there is no preview
	Content   content
	Lineages  []lineage
	Effects   []*auditchain.Receipt
	Extension *operator.Extension // of an approver's answer
}

// A chainStatus is what a page has verified of a session.
type chainStatus struct {
	From, Through int64
	Sealed        int64 // the last of them that a checkpoint covers
	Fault         *auditchain.Fault
}

// A timeline is one page of a session.
type timeline struct {
	*store.Session
	Chain          chainStatus
	Events         []event
	From, Through  int64
	Previous, Next string
	StrayEffects   []*auditchain.Receipt // They name the session, but no call on the page.
	MoreEffects    bool                  // There are more effects than the page shows.
}

func (c *console) session(r *request) (view, error) {
	after, err := r.number("after")
	if err != nil {
		return view{}, err
	}
	s, err := c.Store.Browser.Session(r.Context(), cmp.Or(r.PathValue("id"), r.FormValue("id")))
	if s == nil || after >= s.Records {
		return view{}, cmp.Or(err, report.NotFound("There is no such session, or it is not that long."))
	}
	t := &timeline{Session: s, From: after + 1, Through: min(after+pageSize, s.Records)}
	if after > 0 {
		t.Previous = fmt.Sprint(sessionURL(s.ID, 0), "&after=", max(after-pageSize, 0))
	}
	if t.Through < s.Records {
		t.Next = fmt.Sprint(sessionURL(s.ID, 0), "&after=", t.Through)
	}
	t.Events, err = c.readEvents(r, s.ID, after, t.Through, false)
	err = cmp.Or(err, c.verify(r, t), c.addEffects(r, t))
	return view{template: "session", Title: "Session", Section: "sessions", Data: t}, err
}

// verify checks both chains of a session, around the events of a timeline.
func (c *console) verify(r *request, t *timeline) error {
	after := max(min(t.From-1-maxVerified/2, t.Records-maxVerified), 0)
	seal, sealErr := c.Store.Tree.LastSeal(r.Context())
	head, err := c.Store.HeadBefore(r.Context(), t.ID, after+1)
	if err := cmp.Or(sealErr, err); err != nil {
		return err
	}
	t.Chain = chainStatus{From: after + 1, Through: min(after+maxVerified, t.Records)}
	for row, err := range c.Store.Browser.Records(r.Context(), t.ID, after, t.Chain.Through, false) {
		if err != nil {
			return err
		}
		t.Chain.Fault = faultIn(row, head)
		if t.Chain.Fault != nil {
			break
		}
		head = head.Advance(row.Record)
		if row.ID <= seal.LastID {
			t.Chain.Sealed = row.Seq
		}
	}
	// Only the records of the page have been checked against their payloads.
	for _, e := range t.Events {
		if e.Fault != "" && (t.Chain.Fault == nil || e.Seq < t.Chain.Fault.Seq) {
			t.Chain.Fault = &auditchain.Fault{Seq: e.Seq, Problem: e.Fault}
		}
	}
	return nil
}

func faultIn(row store.Row, head auditchain.Head) *auditchain.Fault {
	_, err := head.Check(row.Record)
	found, _ := errors.AsType[*auditchain.Fault](err)
	return found
}

// addEffects puts what sinks have reported under the calls of a timeline.
func (c *console) addEffects(r *request, t *timeline) error {
	effects, err := c.Store.Browser.Effects(r.Context(), t.ID, t.From-1, t.Through, maxEffects+1)
	t.MoreEffects = len(effects) > maxEffects
	for _, effect := range effects[:min(len(effects), maxEffects)] {
		isCall := func(e event) bool { return e.RequestID != "" && strings.EqualFold(e.RequestID, effect.CallID) }
		if i := slices.IndexFunc(t.Events, isCall); i >= 0 {
			t.Events[i].Effects = append(t.Events[i].Effects, effect)
		} else {
			t.StrayEffects = append(t.StrayEffects, effect)
		}
	}
	return err
}

// readEvents reads the records with after < seq <= through. Unless they are wanted
// whole, it keeps only a preview of each, and draws only calls that were stopped.
func (c *console) readEvents(r *request, session string, after, through int64, whole bool) ([]event, error) {
	head, err := c.Store.HeadBefore(r.Context(), session, after+1)
	if err != nil {
		return nil, err
	}
	var events []event
	t := c.newTracer(r)
	// They are read one by one: a payload may take megabytes, and drawing needs a connection too.
	for seq := after + 1; seq <= through; seq++ {
		row, err := c.Store.Browser.Record(r.Context(), session, seq)
		if err != nil {
			return nil, err
		} else if row == nil {
			continue // The next record's fault says so.
		}
		e := event{Receipt: row.Brief().Receipt, Hash: row.Hash, Extension: operator.ExtensionIn(*row)}
		if f := faultIn(*row, head); f != nil && f.Seq == seq {
			e.Fault = f.Problem
		} else if f != nil {
			e.Fault = "the record before it is missing"
		}
		head = head.Advance(row.Record)
		var kept content
		if whole || len(row.Payload) <= maxQuoted {
			params, _ := acs.Parse(row.Payload) // It may have been erased.
			kept = readContent(e.Receipt, params)
		} else {
			e.Absent = "It has " + number(len(row.Payload)>>10) + " KiB of content; open the record to read it."
		}
		e.Preview = kept.preview()
		if whole {
			e.Content = kept
		} else if kept.Erased {
			e.Absent = "Its content was erased."
		}
		if whole || e.Decision != acs.Allow || e.ShadowDecision != "" {
			if e.Lineages, err = t.trace(e.Receipt, kept); err != nil {
				return nil, err
			}
		}
		events = append(events, e)
	}
	return events, nil
}

func (c *console) record(r *request) (view, error) {
	seq, err := r.number("seq")
	if err != nil {
		return view{}, err
	}
	s, err := c.Store.Browser.Session(r.Context(), r.FormValue("session"))
	var events []event
	if s != nil {
		events, err = c.readEvents(r, s.ID, seq-1, seq, true)
	}
	if events == nil {
		return view{}, cmp.Or(err, report.NotFound("There is no such record."))
	}
	return view{template: "record", Title: "Record", Section: "sessions", Data: events[0]}, nil
}
