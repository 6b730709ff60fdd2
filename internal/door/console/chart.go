package console

import (
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// These are the measures of a chart, which is stretched to the width of its page.
const chartHeight, barPitch = 200, 10

// decisions runs from the mildest to the strictest.
var decisions = []acs.Decision{acs.Allow, acs.Modify, acs.Ask, acs.Defer, acs.Deny}

// A chart is a row of stacked bars, one for each part of a period.
type chart struct {
	Bars   []bar
	Step   time.Duration // the time that a bar stands for
	Width  int
	Peak   int                  // the total of the tallest bar
	Totals map[acs.Decision]int // of the whole period
}

type bar struct {
	Start    time.Time
	X, Total int
	counts   map[acs.Decision]int
}

type segment struct {
	Decision  acs.Decision
	Count     int
	Y, Height float64
}

func newChart(p period, now time.Time) chart {
	c := chart{Step: p.step, Width: p.bars * barPitch, Totals: map[acs.Decision]int{}}
	for i := range p.bars {
		start := now.Truncate(p.step).Add(time.Duration(i+1-p.bars) * p.step)
		c.Bars = append(c.Bars, bar{Start: start, X: i*barPitch + 1, counts: map[acs.Decision]int{}})
	}
	return c
}

func (c *chart) add(at time.Time, decision acs.Decision) {
	if !slices.Contains(decisions, decision) {
		return
	}
	i := int(at.Sub(c.Bars[0].Start) / c.Step)
	b := &c.Bars[min(i, len(c.Bars)-1)] // A replica's clock may be ahead.
	b.counts[decision]++
	b.Total++
	c.Totals[decision]++
	c.Peak = max(c.Peak, b.Total)
}

// Segments stacks the decisions of a bar. One denial among thousands of steps still gets a line.
func (c chart) Segments(b bar) (segments []segment) {
	const thinnest = 2
	y := float64(chartHeight)
	for _, d := range decisions {
		if n := b.counts[d]; n > 0 {
			height := max(float64(n*(chartHeight-thinnest*len(decisions)))/float64(c.Peak), thinnest)
			y -= height
			segments = append(segments, segment{Decision: d, Count: n, Y: y, Height: height})
		}
	}
	return segments
}
