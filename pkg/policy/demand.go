package policy

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"

	"github.com/guardian/guardian/internal/text/yamlfile"
	"github.com/guardian/guardian/pkg/acs"
)

// A Demand is what a call must take before it goes ahead: a share of a limit, or
// an idempotency key. The caller decides whether it can, because that depends on
// state that spans sessions.
type Demand struct {
	Rule
	Key string // the limit's bucket, or the idempotency key

	// These are set only for a limit.
	Amount, Max *big.Rat
	Window      time.Duration // 0 for ever
}

// Counter returns the name under which a limit's charges or an idempotency rule's keys
// are stored. It is the rule's own, unless its file or a [History] gives it another.
func (r Rule) Counter() string { return cmp.Or(r.counter, r.Name()) }

// describe returns the Rule of d, with the counter that it has in s.
func (s *Set) describe(d *demandRule) Rule {
	r := d.Rule
	r.counter = cmp.Or(s.counters[r.Name()], r.counter)
	return r
}

// checkCounters refuses two rules with one counter, which would count each call twice.
func (s *Set) checkCounters() {
	owners := map[string]*demandRule{}
	for _, f := range s.files {
		for _, d := range f.demands {
			if other := owners[d.Counter()]; other != nil && other.Name() != d.Name() {
				cmp.Or(d.counterNode, other.counterNode).Errorf(
					"%s and %s have the same counter; give one of them another", other.Name(), d.Name())
			}
			owners[d.Counter()] = d
		}
	}
}

// A demandRule is an entry under limits or idempotency.
type demandRule struct {
	rule
	key, amount *expression
	max         *big.Rat // nil for idempotency
	window      time.Duration
	counterNode *yamlfile.Node // nil unless it states its counter
}

func (f *file) parseDemands(fields map[string]*yamlfile.Node) {
	common := []string{"id!", "description", "tools", "when", "code", "reason", "counter"}
	for _, node := range fields["limits"].Some() {
		fields := node.Fields(append(common, "per", "amount", "max!", "window")...)
		d := f.parseDemand(node, fields, Limit, "per")
		d.amount, d.max = f.compileFor(fields["amount"], &d.rule), decimal(fields["max"].Text())
		if d.max == nil && fields["max"] != nil {
			fields["max"].Errorf("limit %s: max must be a plain number of 0 or more, such as 4 or 99.50", d.ID)
		}
		if window := fields["window"]; window != nil {
			d.window, _ = yamlfile.ParseDuration(window.Text())
			if d.window < time.Millisecond {
				window.Errorf("limit %s: the window must be a time such as 90s, 24h or 7d", d.ID)
			}
		}
	}
	for _, node := range fields["idempotency"].Some() {
		f.parseDemand(node, node.Fields(append(common, "key!")...), Idempotency, "key")
	}
}

func (f *file) parseDemand(node *yamlfile.Node, fields map[string]*yamlfile.Node, kind Kind, key string) *demandRule {
	d := &demandRule{rule: f.newRule(fields)}
	d.Kind, d.Decision, d.hooks = kind, acs.Deny, atCalls
	d.counterNode, d.counter = fields["counter"], fields["counter"].Text()
	d.when, d.key = f.condition(fields["when"], &d.rule), f.compileFor(fields[key], &d.rule)
	isTaken := slices.ContainsFunc(f.rules, func(r *rule) bool { return r.ID == d.ID }) ||
		slices.ContainsFunc(f.demands, func(other *demandRule) bool { return other.ID == d.ID })
	if isTaken && d.ID != "" {
		node.Errorf("duplicate id %q; rename one", d.ID)
	}
	f.demands = append(f.demands, d)
	return d
}

var plainDecimal = regexp.MustCompile(`^\d{1,40}(\.\d{1,40})?$`)

func decimal(text string) *big.Rat {
	if !plainDecimal.MatchString(text) {
		return nil
	}
	n, _ := new(big.Rat).SetString(text)
	return n
}

// demandsOn returns the rules that apply to a tool. Idempotency rules come first, so that a
// duplicate call is reported as one even when it is over a limit too.
func (s *Set) demandsOn(tool string) []*demandRule {
	var keys, limits []*demandRule
	for _, f := range s.files {
		for _, d := range f.demands {
			switch {
			case d.tools != nil && !d.tools.match(tool):
			case d.Kind == Idempotency:
				keys = append(keys, d)
			default:
				limits = append(limits, d)
			}
		}
	}
	return append(keys, limits...)
}

// Demands returns what a call must take, once the edits are made to it: its keys,
// then its limits. If that cannot be worked out within a second, it returns the
// rule that failed, and the call is denied.
func (s *Set) Demands(ctx context.Context, in *Input, edits Edits) ([]Demand, *Match) {
	rules := s.demandsOn(in.Step.Tool.Name)
	if rules == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	arguments := in.Step.Arguments
	for name, value := range edits.Overrides {
		arguments = arguments.With(name, value)
	}
	own := in.withArguments(arguments)
	root := *own
	if in.Root != nil {
		root.Session.ID, root.Agent, root.User = in.Root.SessionID, in.Root.Agent, in.Root.User
	}
	root.Agent = root.Agent.counted()
	e, asRoot := s.start(ctx, own), s.start(ctx, &root)
	defer e.frame.Close()
	defer asRoot.frame.Close()

	var demands []Demand
	for _, d := range rules {
		demand, err := d.evaluate(e, asRoot)
		if err != nil {
			return nil, new(failed(&d.rule, err))
		}
		if demand != nil {
			demand.Rule = s.describe(d)
			demands = append(demands, *demand)
		}
	}
	return demands, nil
}

// evaluate returns nil if the rule does not match. A subagent's call counts if it matches as the
// subagent's or as the root session's, and its bucket is always the root session's.
func (d *demandRule) evaluate(e, asRoot *evaluation) (*Demand, error) {
	e.memory, asRoot.memory = maxMemory, maxMemory
	matched, err := e.matches(&d.rule)
	if !matched && err == nil && e.Root != nil {
		matched, err = asRoot.matches(&d.rule)
	}
	if !matched || err != nil {
		return nil, err
	}
	demand := &Demand{Max: d.max, Window: d.window}
	if d.key != nil {
		key, err := asRoot.json(d.key)
		if err != nil {
			return nil, err
		}
		demand.Key = canonicalKey(key)
		if d.Kind == Idempotency && (demand.Key == "" || key.Kind() == acs.Null) {
			return nil, failure("its key is empty")
		}
	}
	if d.Kind == Limit {
		demand.Amount, err = e.amount(d.amount)
	}
	return demand, err
}

// canonicalKey gives a key one spelling, so that 7 and "7" name the same order, also inside a
// list or a map.
func canonicalKey(key acs.Value) string {
	if digits := key.BigNumber(); digits != "" {
		return digits
	}
	var parts []string
	switch key.Kind() {
	case acs.String:
		return key.Text()
	case acs.Array:
		for _, element := range key.Elements() {
			parts = append(parts, canonicalPart(element))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case acs.Object:
		for name, member := range key.Members() {
			parts = append(parts, acs.Quote(name).String()+":"+canonicalPart(member))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return key.String()
}

// canonicalPart quotes only what holds nothing else, or deep keys would double at each level.
func canonicalPart(part acs.Value) string {
	if kind := part.Kind(); kind == acs.Array || kind == acs.Object && part.BigNumber() == "" {
		return canonicalKey(part)
	}
	return acs.Quote(canonicalKey(part)).String()
}

// amount evaluates the amount of a limit, which is 1 by default. A double is read as the shortest
// decimal that spells it, which is what the agent wrote.
func (e *evaluation) amount(x *expression) (*big.Rat, error) {
	if x == nil {
		return big.NewRat(1, 1), nil
	}
	value, err := e.run(x)
	if err != nil {
		return nil, err
	}
	var amount *big.Rat
	switch v := value.(type) {
	case types.Int, types.Uint, types.String:
		amount = decimal(fmt.Sprint(v.Value()))
	case types.Double:
		if f := float64(v); f >= 0 && !math.IsInf(f, 0) {
			// A double holds 15 digits of a fraction. Any more are the error of arithmetic: 0.1 * 3.
			digits := 15
			if f == math.Trunc(f) {
				digits = -1
			}
			amount, _ = new(big.Rat).SetString(strconv.FormatFloat(f, 'g', digits, 64))
		}
	}
	if amount == nil {
		return nil, failure("its amount is negative or not a number")
	}
	return amount, nil
}
