package console

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/guardian/guardian/internal/guardian"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

const (
	timelinePage = 50
	// chainReach is how many records of a session one page verifies.
	chainReach = 40 * timelinePage
)

// decisions runs from the mildest to the strictest.
var decisions = []acs.Decision{acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny}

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
	Extension *guardian.Extension // of an approver's answer
}

// A chain is what a page has verified of a session.
type chain struct {
	From, Through int64
	Sealed        int64 // the last of them that a checkpoint covers
	Fault         *auditchain.Fault
}

type timeline struct {
	*store.Session
	sightings
	Chain                chain
	Events               []event
	From, Through        int64
	Previous, Next, Last string
}

func (c *console) session(v *visit) (view, error) {
	after, err := v.number("after")
	if err != nil {
		return view{}, err
	}
	s, err := c.store.Session(v.Context(), cmp.Or(v.PathValue("id"), v.FormValue("id")))
	if s == nil || after >= s.Records {
		return view{}, cmp.Or(err, missing("There is no such session, or it is not that long."))
	}
	t := timeline{Session: s, From: after + 1, Through: min(after+timelinePage, s.Records)}
	from := func(after int64) string { return fmt.Sprint(sessionURL(s.ID, 0), "&after=", after) }
	if after > 0 {
		t.Previous = from(max(after-timelinePage, 0))
	}
	if t.Through < s.Records {
		t.Next, t.Last = from(t.Through), sessionURL(s.ID, s.Records)
	}
	if t.Chain, err = c.verify(v, s, max(min(after-chainReach/2, s.Records-chainReach), 0)); err != nil {
		return view{}, err
	}
	if t.Events, err = c.events(v, s.ID, after, t.Through, false); err != nil {
		return view{}, err
	}
	if err := c.addEffects(v, &t); err != nil {
		return view{}, err
	}
	// Only the records of the page are checked against their payloads.
	for _, e := range t.Events {
		if e.Fault != "" && (t.Chain.Fault == nil || e.Seq < t.Chain.Fault.Seq) {
			t.Chain.Fault = &auditchain.Fault{Seq: e.Seq, Problem: e.Fault}
		}
	}
	return view{template: "session", Title: "Session", Section: "sessions", Data: t}, nil
}

// verify checks both chains of a session, from the record after on.
func (c *console) verify(v *visit, s *store.Session, after int64) (chain, error) {
	seal, err1 := c.store.LastSeal(v.Context())
	head, err2 := c.store.HeadBefore(v.Context(), s.ID, after+1)
	if err := cmp.Or(err1, err2); err != nil {
		return chain{}, err
	}
	checked := chain{From: after + 1, Through: min(after+chainReach, s.Records)}
	for row, err := range c.store.Records(v.Context(), s.ID, after, checked.Through, false) {
		if err != nil {
			return chain{}, err
		}
		if checked.Fault = fault(head, row); checked.Fault != nil {
			break
		}
		if head = head.Advance(row.Record); row.ID <= seal.LastID {
			checked.Sealed = row.Seq
		}
	}
	return checked, nil
}

func fault(head auditchain.Head, row store.Row) *auditchain.Fault {
	_, err := head.Check(row.Record)
	found, _ := errors.AsType[*auditchain.Fault](err)
	return found
}

// events reads the records with after < seq <= through. Unless they are wanted
// whole, it keeps only a preview of each, and draws only calls that were stopped.
func (c *console) events(v *visit, session string, after, through int64, whole bool) (events []event, err error) {
	head, err := c.store.HeadBefore(v.Context(), session, after+1)
	if err != nil {
		return nil, err
	}
	t := c.tracer(v)
	// One by one: a payload may take megabytes, and drawing needs a connection too.
	for seq := after + 1; seq <= through; seq++ {
		row, err := c.store.Record(v.Context(), session, seq)
		if err != nil {
			return nil, err
		} else if row == nil {
			continue // the next one's fault says so
		}
		e := event{Receipt: row.Brief().Receipt, Hash: row.Hash, Extension: guardian.ExtensionIn(*row)}
		if f := fault(head, *row); f != nil && f.Seq == seq {
			e.Fault = f.Problem
		} else if f != nil {
			e.Fault = "the record before it is missing"
		}
		head = head.Advance(row.Record)
		var kept content
		if whole || len(row.Payload) <= maxQuoted {
			params, _ := acs.Parse(row.Payload) // it may have been erased
			kept = readContent(e.Receipt, params)
		} else {
			e.Absent = fmt.Sprintf("It has %s KiB of content; open the record to read it.", number(len(row.Payload)>>10))
		}
		if e.Preview = kept.preview(); whole {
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

func (c *console) record(v *visit) (view, error) {
	seq, err := v.number("seq")
	if err != nil {
		return view{}, err
	}
	s, err := c.store.Session(v.Context(), v.FormValue("session"))
	var events []event
	if s != nil {
		events, err = c.events(v, s.ID, seq-1, seq, true)
	}
	if events == nil {
		return view{}, cmp.Or(err, missing("There is no such record."))
	}
	return view{template: "record", Title: "Record", Section: "sessions", Data: events[0]}, nil
}
