package console

import (
	"slices"
	"time"

	"github.com/guardian/guardian/pkg/acs"
)

// The measures of a chart, which is stretched to the width of its page.
const chartHeight, barPitch = 200, 10

// A chart is a row of stacked bars, one for each part of a period.
type chart struct {
	Bars   []bar
	Totals []segment // of the whole period
	Peak   int

	step time.Duration
}

type bar struct {
	Start    time.Time
	X, Total int
	Segments []segment
	Unread   bool // it is from before the oldest record that was read
}

type segment struct {
	Decision  acs.Decision
	Count     int
	Y, Height float64
}

func newChart(p period, now time.Time) chart {
	segments := func() (all []segment) {
		for _, d := range decisions {
			all = append(all, segment{Decision: d})
		}
		return all
	}
	c := chart{Totals: segments(), step: p.bar}
	for i := range p.bars {
		c.Bars = append(c.Bars, bar{Start: now.Truncate(p.bar).Add(time.Duration(i+1-p.bars) * p.bar), X: i*barPitch + 1, Segments: segments()})
	}
	return c
}

// Width is that of the drawing.
func (c chart) Width() int { return len(c.Bars) * barPitch }

// Step is the time that a bar stands for.
func (c chart) Step() time.Duration { return c.step }

func (c *chart) add(at time.Time, decision acs.Decision) {
	if d := slices.Index(decisions, decision); d >= 0 {
		b := &c.Bars[min(int(at.Sub(c.Bars[0].Start)/c.step), len(c.Bars)-1)] // a replica's clock may be ahead
		b.Segments[d].Count++
		b.Total++
		c.Totals[d].Count++
		c.Peak = max(c.Peak, b.Total)
	}
}

// layOut stacks the segments. One denial among thousands of steps still gets a line.
func (c *chart) layOut(cutAt time.Time) {
	const thinnest = 2
	for i := range c.Bars {
		b, y := &c.Bars[i], float64(chartHeight)
		b.Unread = b.Start.Before(cutAt)
		b.Segments = slices.DeleteFunc(b.Segments, func(s segment) bool { return s.Count == 0 })
		for j := range b.Segments {
			s := &b.Segments[j]
			s.Height = max(float64(s.Count*(chartHeight-thinnest*len(decisions)))/float64(c.Peak), thinnest)
			y -= s.Height
			s.Y = y
		}
	}
}
