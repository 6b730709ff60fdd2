package console

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/guardian/guardian/internal/report"
	"github.com/guardian/guardian/internal/store"
	"github.com/guardian/guardian/pkg/acs"
	"github.com/guardian/guardian/pkg/auditchain"
)

// These bounds keep the overview quick, however large the log is.
const (
	overviewRecords   = 25_000
	overviewApprovals = 10_000
	overviewBudgets   = 200
	overviewRows      = 10
)

// A period is how far back the overview looks, and how it divides that.
type period struct {
	Name, Label string
	step        time.Duration
	bars        int
}

var periods = []period{
	{"1h", "Hour", 2 * time.Minute, 30},
	{"24h", "Day", time.Hour, 24},
	{"7d", "Week", 6 * time.Hour, 28},
	{"30d", "30 days", 24 * time.Hour, 30},
}

type overview struct {
	Period  period
	Periods []period
	Since   time.Time
	// CutAt is set if there were too many records, to the time of the oldest that counts.
	CutAt time.Time
	Read  int

	Chart         chart
	Rules, Shadow []*ruleTally
	Changes       map[change]int // how many steps had each
	Funnel        funnel
	Uncertain     *uncertainList
	Budgets       *report.List[report.Budget] // those that were read, the fullest first
	Fullest       []report.Budget
}

// A ruleTally counts the steps that a rule stopped or changed, or on which a shadow
// rule fired.
type ruleTally struct {
	Name          string
	Decision      acs.Decision
	Fired, Failed int
	Decisive      int // of a shadow rule: it would have changed the answer
	Percent       int // of the noisiest rule's count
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

// noisiest returns the highest tallies.
func (all ruleTallies) noisiest() []*ruleTally {
	list := slices.SortedFunc(maps.Values(all), func(a, b *ruleTally) int {
		return cmp.Or(b.Fired-a.Fired, strings.Compare(a.Name, b.Name))
	})
	for _, t := range list {
		t.Percent = percent(t.Fired, list[0].Fired)
	}
	return list[:min(len(list), overviewRows)]
}

// A change is how enforcing every rule would have decided a step otherwise.
type change struct{ From, To acs.Decision }

func (c *console) overview(r *request) (view, error) {
	name := cmp.Or(r.FormValue("period"), "24h")
	i := slices.IndexFunc(periods, func(p period) bool { return p.Name == name })
	if i < 0 {
		return view{}, report.Invalid("The period must be 1h, 24h, 7d or 30d.")
	}
	o := &overview{Period: periods[i], Periods: periods, Chart: newChart(periods[i], r.now)}
	o.Since = o.Chart.Bars[0].Start
	stepsErr := c.countSteps(r, o)
	counts, approvalsErr := c.Store.Browser.ApprovalCounts(r.Context(), o.Since, r.now, overviewApprovals)
	budgets, budgetsErr := readPage(r, c.Budgets, "", overviewBudgets)
	calls, callsErr := c.listUncertain(r, overviewRows)
	if err := cmp.Or(stepsErr, approvalsErr, budgetsErr, callsErr); err != nil {
		return view{}, err
	}
	slices.SortStableFunc(budgets.Items, func(a, b report.Budget) int { return b.Percent() - a.Percent() })
	o.Budgets, o.Fullest = budgets, budgets.Items[:min(len(budgets.Items), overviewRows)]
	o.Funnel, o.Uncertain = newFunnel(counts), calls
	return view{template: "overview", Title: "Overview", Section: "overview", Data: o}, nil
}

func (c *console) budgets(r *request) (view, error) {
	list, err := readPage(r, c.Budgets, "", pageSize)
	return view{template: "budgets", Title: "Budgets", Section: "overview", Data: list}, err
}

// countSteps counts the decisions and rules of the period.
func (c *console) countSteps(r *request, o *overview) error {
	enforced, shadow := ruleTallies{}, ruleTallies{}
	o.Changes = map[change]int{}
	for b, err := range c.Store.Browser.Latest(r.Context(), store.Newest, o.Since) {
		if err != nil {
			return err
		}
		if o.Read == overviewRecords || time.Since(r.now) > timeout/2 {
			o.CutAt = b.Time
			break
		}
		o.Read++
		if b.Kind != auditchain.KindStep || b.Time.Before(o.Since) {
			continue
		}
		o.Chart.add(b.Time, b.Decision)
		changed := b.ShadowDecision != ""
		if changed {
			o.Changes[change{From: b.Decision, To: b.ShadowDecision}]++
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
	o.Rules, o.Shadow = enforced.noisiest(), shadow.noisiest()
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
	Cut    bool    // Only the latest approvals were counted.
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
			of("pending", n[store.Pending]),
			of("expired unanswered", n[store.Expired]),
			of("denied", n[store.Denied]),
			of("approved at the client", n[store.ApprovedLocally]),
			of("ran without approval", n[store.RanUnapproved]),
			of("revoked with their key", n[store.Revoked]),
		},
		Cut: asked == overviewApprovals,
	}
}
