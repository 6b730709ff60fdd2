package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// The bounds that keep the overview quick, however large the log is.
const (
	overviewRecords   = 25_000
	overviewApprovals = 10_000
	overviewBudgets   = 200
	overviewRows      = 10
)

// A period is how far back the overview looks, and how it divides that.
type period struct {
	Name, Label string
	bar         time.Duration
	bars        int
}

var periods = []period{{"1h", "Hour", 2 * time.Minute, 30}, {"24h", "Day", time.Hour, 24}, {"7d", "Week", 6 * time.Hour, 28}, {"30d", "30 days", 24 * time.Hour, 30}}

type overview struct {
	Period  period
	Periods []period
	Since   time.Time
	// CutAt is set if there were too many records, to the time of the oldest that counts.
	CutAt time.Time
	Read  int

	Chart         chart
	Rules, Shadow []*ruleTally
	Changes       []change
	Funnel        funnel
	Uncertain     uncertainList

	Budgets     []budget // the fullest
	BudgetsRead int
	MoreBudgets bool
}

// A ruleTally counts the steps that a rule stopped or changed, or on which a shadow
// rule fired.
type ruleTally struct {
	Name          string
	Decision      acs.Decision
	Fired, Failed int
	Decisive      int    // of a shadow rule: it would have changed the answer
	Percent       int    // of the noisiest rule's count
	URL           string // of the list of those steps
}

// ruleTallies are the tallies of one mode, by the names of their rules.
type ruleTallies map[string]*ruleTally

// add counts one step for a rule, and returns the rule's tally.
func (all ruleTallies) add(rule auditchain.Rule) *ruleTally {
	t := all[rule.Name()]
	if t == nil {
		t = &ruleTally{Name: rule.Name()}
		all[t.Name] = t
	}
	// A rule that fails denies, whatever it decides otherwise.
	if t.Fired == t.Failed {
		t.Decision = rule.Decision
	}
	t.Fired++
	if rule.Failure != "" {
		t.Failed++
	}
	return t
}

// noisiest returns the highest tallies, each with a link to its steps since a time.
func (all ruleTallies) noisiest(mode string, since time.Time) []*ruleTally {
	list := slices.SortedFunc(maps.Values(all), func(a, b *ruleTally) int {
		return cmp.Or(b.Fired-a.Fired, strings.Compare(a.Name, b.Name))
	})
	for _, t := range list {
		t.Percent, t.URL = percent(t.Fired, list[0].Fired), stepsURL(since, "rule", t.Name, "mode", mode)
	}
	return list[:min(len(list), overviewRows)]
}

// A change counts the steps that enforcing every rule would have decided otherwise.
type change struct {
	From, To acs.Decision
	Steps    int
}

func (c *console) overview(v *visit) (view, error) {
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == cmp.Or(v.FormValue("period"), "24h") })
	if i < 0 {
		return view{}, invalid("The period must be 1h, 24h, 7d or 30d.")
	}
	o := &overview{Period: periods[i], Periods: periods, Chart: newChart(periods[i], v.now)}
	o.Since = o.Chart.Bars[0].Start
	if err := c.tally(v, o); err != nil {
		return view{}, err
	}
	counts, err1 := c.store.ApprovalCounts(v.Context(), o.Since, v.now, overviewApprovals)
	budgets, err2 := c.listBudgets(v, overviewBudgets)
	calls, err3 := c.listUncertain(v, overviewRows)
	slices.SortStableFunc(budgets.Budgets, func(a, b budget) int { return b.Percent() - a.Percent() })
	o.Budgets, o.BudgetsRead = budgets.Budgets[:min(len(budgets.Budgets), overviewRows)], len(budgets.Budgets)
	o.Funnel, o.Uncertain, o.MoreBudgets = newFunnel(counts), calls, budgets.Next != ""
	return view{template: "overview", Title: "Overview", Section: "overview", Data: o}, cmp.Or(err1, err2, err3)
}

// tally counts the steps of the period.
func (c *console) tally(v *visit, o *overview) error {
	enforced, shadow, changes := ruleTallies{}, ruleTallies{}, map[change]int{}
	for b, err := range c.store.Latest(v.Context(), store.Newest, o.Since) {
		if err != nil {
			return err
		} else if o.Read == overviewRecords || time.Since(v.now) > patience/2 {
			o.CutAt = b.Time
			break
		}
		if o.Read++; b.Kind != auditchain.KindStep || b.Time.Before(o.Since) {
			continue
		}
		o.Chart.add(b.Time, b.Decision)
		changed := b.ShadowDecision != ""
		if changed {
			changes[change{From: b.Decision, To: b.ShadowDecision}]++
		}
		for _, rule := range b.Objections() {
			enforced.add(rule)
		}
		for _, rule := range b.Rules {
			if !rule.Shadow {
				continue
			}
			t := shadow.add(rule)
			if changed && rule.Decision == b.ShadowDecision {
				t.Decisive++
			}
		}
	}
	o.Chart.layOut(o.CutAt)
	o.Rules, o.Shadow = enforced.noisiest("enforce", o.Since), shadow.noisiest("shadow", o.Since)
	for _, from := range decisions {
		for _, to := range decisions {
			if n := changes[change{From: from, To: to}]; n > 0 {
				o.Changes = append(o.Changes, change{from, to, n})
			}
		}
	}
	return nil
}

// percent rounds up, so that what is there can be seen.
func percent(part, whole int) int {
	whole = max(whole, 1)
	return (100*part + whole - 1) / whole
}

// A funnel follows asks to the calls that they let through.
type funnel struct {
	Stages []stage
	Lost   []stage // where the others are
	Cut    bool
}

type stage struct {
	Name           string
	Count, Percent int
}

func newFunnel(n map[store.ApprovalState]int) funnel {
	used := n[store.Used] + n[store.ApprovedLocally]
	approved := used + n[store.Approved]
	answered := approved + n[store.Denied]
	asked := answered + n[store.Pending] + n[store.Expired] + n[store.RanUnapproved] + n[store.Revoked]
	of := func(name string, count int) stage { return stage{name, count, percent(count, asked)} }
	return funnel{
		Stages: []stage{of("Asked", asked), of("Answered", answered), of("Approved", approved), of("Used", used)},
		Lost: []stage{
			of("pending", n[store.Pending]), of("expired unanswered", n[store.Expired]), of("denied", n[store.Denied]),
			of("approved at the client", n[store.ApprovedLocally]),
			of("ran without approval", n[store.RanUnapproved]), of("revoked with their key", n[store.Revoked]),
		},
		Cut: asked == overviewApprovals,
	}
}
