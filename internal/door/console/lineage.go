package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
	"github.com/guardian/guardian/pkg/provenance"
)

const (
	maxDrawings    = 3         // for one call
	maxAncestors   = 8         // in one drawing, besides those at which distrust entered
	maxLabelSearch = 2000      // how many records back a label is sought
	maxQuoted      = 256 << 10 // the largest payload that a passage or a preview is taken from
)

// A lineage is the way from untrusted sources, through one argument, to the
// decision on its call. Each node comes after those that it derives from.
type lineage struct {
	Argument string
	Inferred bool
	Passage  string // where the source has the value
	Nodes    []node
	Edges    []edge
}

type node struct {
	Class, Caption, Text, URL string
	Y                         int
}

type edge struct {
	from, to int
	Dashed   bool // It is inferred, or skips what is not drawn
}

// These are the measures of a drawing: one column of boxes, with a margin for the
// edges that pass some by. It fits a phone.
const (
	boxHeight, boxPitch = 50, 76
	boxLeft, boxMiddle  = 28, 190
)

// ViewBox returns the bounds of the drawing, with the margin only if an edge is in it.
func (l lineage) ViewBox() string {
	left := boxLeft - 1
	if slices.ContainsFunc(l.Edges, func(e edge) bool { return e.to > e.from+1 }) {
		left = 0
	}
	return fmt.Sprint(left, 0, 2*boxMiddle-boxLeft+1-left, (len(l.Nodes)-1)*boxPitch+boxHeight+2)
}

// Path returns the SVG path of the edge's line.
func (e edge) Path() string {
	from, to := e.from*boxPitch+1, e.to*boxPitch+1
	if e.to == e.from+1 {
		return fmt.Sprintf("M%d %dV%d", boxMiddle, from+boxHeight, to-6)
	}
	from, to, bend := from+boxHeight*2/3, to+boxHeight/3, max(boxLeft-12-6*(e.to-e.from), -4)
	return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", boxLeft, from, bend, from, bend, to, boxLeft-6, to)
}

// Head returns the SVG path of its arrowhead.
func (e edge) Head() string {
	if e.to == e.from+1 {
		return fmt.Sprintf("M%d %dl-5 -8h10z", boxMiddle, e.to*boxPitch)
	}
	return fmt.Sprintf("M%d %dl-8 -5v10z", boxLeft, e.to*boxPitch+1+boxHeight/3)
}

// add draws a node below the others, with edges from some of them.
func (l *lineage) add(n node, from ...edge) int {
	i := len(l.Nodes)
	n.Y = i*boxPitch + 1
	l.Nodes = append(l.Nodes, n)
	for _, e := range from {
		e.to = i
		l.Edges = append(l.Edges, e)
	}
	return i
}

// A tracer draws the lineages of one page, which often share their sources.
type tracer struct {
	ctx     context.Context
	store   *store.Store
	sources map[string]source // by the address of their record
	labels  map[string]*labels
}

// A source is a record that brought a value in.
type source struct {
	node
	params acs.Value
}

// labels are those that a session's records declare, from one seq back.
type labels struct {
	before int64
	byID   map[string]label
}

type label struct {
	auditchain.Label
	seq int64
}

func (c *console) newTracer(r *request) *tracer {
	return &tracer{r.Context(), c.Store, map[string]source{}, map[string]*labels{}}
}

// trace draws the untrusted arguments of a call, first those that steer it.
func (t *tracer) trace(r *auditchain.Receipt, c content) (drawings []lineage, err error) {
	arguments := slices.Concat(
		slices.DeleteFunc(slices.Clone(r.Untrusted), func(a auditchain.Argument) bool { return !a.Steers }),
		slices.DeleteFunc(slices.Clone(r.Untrusted), func(a auditchain.Argument) bool { return a.Steers }))
	for _, a := range arguments[:min(len(arguments), maxDrawings)] {
		var value field
		if i := slices.IndexFunc(c.Arguments, func(f field) bool { return f.Name == a.Name }); i >= 0 {
			value = c.Arguments[i]
		}
		l := lineage{Argument: a.Name, Inferred: a.Inferred}
		var last int // the node that was drawn last
		if a.Inferred {
			var s source
			s, err = t.source(r, a)
			last, l.Passage = l.add(s.node), passage(s.params, value.Value)
		} else {
			last, err = t.drawDeclared(&l, r, ownLabel(r, a, value), a.Cited)
		}
		if err != nil {
			return nil, err
		}
		text := clip(200, cmp.Or(value.Value.Text(), value.Value.String(), "(not shown)"))
		argument := node{Class: "argument", Caption: "Argument " + a.Name, Text: text}
		last = l.add(argument, edge{from: last, Dashed: a.Inferred})
		outcome := fmt.Sprintf("%s, record %d", outcomes[r.Decision], r.Seq)
		l.add(node{Class: string(r.Decision), Caption: outcome, Text: r.Tool}, edge{from: last})
		drawings = append(drawings, l)
	}
	return drawings, nil
}

var outcomes = map[acs.Decision]string{
	acs.Allow: "Allowed", acs.Modify: "Allowed with changes",
	acs.Ask: "Stopped to ask", acs.Defer: "Deferred", acs.Deny: "Denied",
}

func (t *tracer) source(r *auditchain.Receipt, a auditchain.Argument) (source, error) {
	address := recordURL(a.SessionID, a.Seq)
	if s, ok := t.sources[address]; ok {
		return s, nil
	}
	row, err := t.store.Browser.Record(t.ctx, a.SessionID, a.Seq)
	if row == nil {
		unknown := node{Class: "source", Caption: "Untrusted content", Text: "too much of it to tell which"}
		return source{node: unknown}, err
	}
	from := row.Brief().Receipt
	caption := fmt.Sprint("Untrusted content, record ", a.Seq)
	s := source{node: node{Class: "source", Caption: caption, Text: recordKind(from), URL: address}}
	if len(row.Payload) <= maxQuoted {
		s.params, _ = acs.Parse(row.Payload) // It may have been erased.
	}
	if from.Tool != "" {
		s.Text += " of " + from.Tool
	}
	if a.SessionID != r.SessionID {
		s.Caption += " of another session"
	}
	t.sources[address] = s
	return s, nil
}

// ownLabel returns the id of an argument's label. The payload says which it is.
// Without one: an argument cites where distrust entered, and then its own label.
func ownLabel(r *auditchain.Receipt, a auditchain.Argument, value field) string {
	listed := slices.ContainsFunc(r.Labels, func(l auditchain.Label) bool { return l.ID == value.label })
	if listed || len(a.Cited) == 0 {
		return value.label
	}
	return a.Cited[len(a.Cited)-1]
}

// drawDeclared draws a label below its untrusted ancestors, and returns its node.
func (t *tracer) drawDeclared(l *lineage, r *auditchain.Receipt, own string, cited []string) (int, error) {
	known, err := t.labelsUpTo(r)
	drawn, entered := map[string]int{}, map[string]bool{}
	var draw func(id string)
	draw = func(id string) {
		entered[id] = true
		var from []edge
		for _, parent := range known[id].DerivedFrom {
			if !entered[parent] && !known[parent].Trusted && len(entered) < maxAncestors {
				draw(parent)
			}
			if i, ok := drawn[parent]; ok {
				from = append(from, edge{from: i})
			}
		}
		// However long the way to them is, the sources are what matters.
		for _, cause := range cited {
			if id == own && !entered[cause] {
				entered[cause] = true
				from = append(from, edge{from: l.add(labelNode(r, cause, known)), Dashed: true})
			}
		}
		drawn[id] = l.add(labelNode(r, id, known), from...)
	}
	draw(own)
	return drawn[own], err
}

func labelNode(r *auditchain.Receipt, id string, known map[string]label) node {
	this, found := known[id]
	if !found {
		return node{Class: "source", Caption: "A label that no recent record lists", Text: id}
	}
	caption := fmt.Sprintf("Label: %s, record %d", strings.ReplaceAll(this.Origin, "_", " "), this.seq)
	n := node{Class: "source", Caption: caption, Text: id, URL: recordURL(r.SessionID, this.seq)}
	if this.Origin == string(provenance.AgentGenerated) && this.DerivedFrom != nil {
		n.Class = "derived"
	}
	if this.SourceID != "" {
		n.Text += " from " + this.SourceID
	}
	return n
}

// labelsUpTo returns the labels of r and the records before it, each with the
// first record that has it. A page's later calls reuse what the first has read.
func (t *tracer) labelsUpTo(r *auditchain.Receipt) (map[string]label, error) {
	known := t.labels[r.SessionID]
	if known == nil {
		known = &labels{byID: map[string]label{}}
		t.labels[r.SessionID] = known
	}
	reach := min(r.Seq-known.before, maxLabelSearch)
	if reach < -maxLabelSearch/2 {
		reach = maxLabelSearch
	}
	if reach <= 0 {
		return known.byID, nil
	}
	briefs, err := t.store.Browser.Preceding(t.ctx, r.SessionID, r.Seq+1, int(reach))
	for _, b := range briefs {
		for _, l := range b.Labels {
			if earlier, ok := known.byID[l.ID]; !ok || b.Seq < earlier.seq {
				known.byID[l.ID] = label{l, b.Seq}
			}
		}
	}
	known.before = r.Seq
	return known.byID, err
}
