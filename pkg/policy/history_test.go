package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/guardian/guardian/pkg/policy"
)

func limits(policyID string, each ...string) string {
	text := "policy: " + policyID + "\ndefault: allow\n"
	if each == nil {
		return text
	}
	return text + "limits: [" + strings.Join(each, ", ") + "]\n"
}

// counters lists the limits and idempotency rules of a set, as in "p/new=p/old".
func counters(set *policy.Set) string {
	var all []string
	for _, rule := range set.Rules() {
		if rule.Kind != "" {
			all = append(all, rule.Name()+"="+strings.Split(rule.Counter(), "@")[0])
		}
	}
	return strings.Join(all, " ")
}

func TestHistory(t *testing.T) {
	t.Parallel()
	const (
		a       = "{id: a, tools: sms, per: agent.id, max: 2}"
		renamed = "{id: b, tools: sms, per: (agent.id), max: 9}"
		edited  = "{id: b, tools: [sms, call], per: agent.id, max: 2}"
		hourly  = "{id: %s, max: 2, window: 1h}"
		daily   = "{id: %s, max: 2, window: 1d}"
		keyed   = "policy: p\ndefault: allow\nidempotency: [{id: %s, tools: pay, key: '%s'}]"
	)
	f := fmt.Sprintf
	for name, tt := range map[string]struct {
		texts                      []string
		counters, removed, dropped string
	}{
		"a limit is renamed":  {texts: []string{limits("p", a), limits("p", renamed)}, counters: "p/b=p/a"},
		"a policy is renamed": {texts: []string{limits("p", a), limits("q", a)}, counters: "q/a=p/a"},
		"a limit is edited": {
			texts: []string{limits("p", renamed), limits("p", edited)}, counters: "p/b=p/b",
		},
		"a policy is renamed and its limit edited": {
			texts: []string{limits("p", renamed), limits("q", edited)}, counters: "q/b=p/b",
		},
		"a limit is renamed, and later edited": {
			texts: []string{limits("p", a), limits("p", renamed), limits("p", edited)}, counters: "p/b=p/a",
		},
		"a renamed limit is lost and comes back": {
			texts: []string{limits("p", a), limits("p", renamed), limits("p"), limits("p", edited)}, counters: "p/b=p/a",
		},
		"a limit is removed and comes back renamed": {
			texts: []string{limits("p", a), limits("p"), limits("p", renamed)}, counters: "p/b=p/a",
		},
		"limits that differ only in their window": {
			texts:    []string{limits("p", f(hourly, "h"), f(daily, "d")), limits("p", f(daily, "x"), f(hourly, "y"))},
			counters: "p/x=p/d p/y=p/h",
		},
		"two limits swap their names": {
			texts:    []string{limits("p", f(hourly, "a"), f(daily, "b")), limits("p", f(hourly, "b"), f(daily, "a"))},
			counters: "p/b=p/a p/a=p/b",
		},
		"a limit is renamed, and a new one takes its name": {
			texts:    []string{limits("p", a), limits("p", renamed, "{id: a, tools: call, per: agent.id, max: 2}")},
			counters: "p/b=p/a p/a=p/a", dropped: "p/a counts from nothing",
		},
		"a limit gets a twin": {
			texts: []string{limits("p", a), limits("p", renamed, a)}, counters: "p/b=p/b p/a=p/a",
		},
		"a limit is renamed and edited at once": {
			texts: []string{limits("p", a), limits("p", edited)}, counters: "p/b=p/b", removed: "p/a", dropped: "`counter: p/a`",
		},
		"and states its counter": {
			texts: []string{limits("p", a), limits("p", strings.Replace(edited, "{", "{counter: p/a, ", 1))}, counters: "p/b=p/a",
		},
		"a new counter starts anew": {
			texts:    []string{limits("p", a), limits("p", strings.Replace(a, "{", "{counter: fresh, ", 1))},
			counters: "p/a=fresh", dropped: "`counter: p/a`",
		},
		"an idempotency rule is renamed": {
			texts: []string{f(keyed, "a", "args.order"), f(keyed, "b", " args . order")}, counters: "p/b=p/a",
		},
		"its key is changed": {
			texts: []string{f(keyed, "a", "args.order"), f(keyed, "a", "args.id")}, counters: "p/a=p/a", dropped: "`key` of p/a",
		},
		"a rule is renamed, edited and added": {texts: []string{
			rules("{id: a, decision: deny}", "{id: b, decision: ask}"),
			rules("{id: x, decision: deny}", "{id: b, decision: ask, tools: t}", "{id: c, decision: ask}"),
		}},
		"a rule is removed beside its twin": {
			texts:   []string{rules("{id: a, decision: deny}", "{id: b, decision: deny}"), rules("{id: a, decision: deny}")},
			removed: "p/b",
		},
		"the end of a file is lost": {
			texts: []string{
				"policy: p\nrules: [{id: a, decision: ask}]\ndefault: ask\noverrides: [{rule: p/a, decision: deny}]",
				"policy: p\nrules: [{id: a, decision: ask}]\n",
			},
			removed: "the override of p/a, the default of p",
		},
	} {
		var history policy.History
		var set *policy.Set
		var change policy.Change
		for _, text := range tt.texts {
			set, change = history.Next(load(t, text))
		}
		dropped := strings.Join(change.Dropped, " ")
		if counters(set) != tt.counters || strings.Join(change.Removed, ", ") != tt.removed ||
			!strings.Contains(dropped, tt.dropped) || tt.dropped == "" && dropped != "" {
			t.Errorf("%s: got the counters %q and %+v", name, counters(set), change)
		}
	}
}

func TestCountersStayApartAndAreNeverLostInSilence(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	var history policy.History
	var before map[string]bool
	for range 200 {
		var each []string
		for _, id := range random.Perm(4)[:random.IntN(4)] {
			each = append(each, fmt.Sprintf("{id: l%d, tools: t%d, max: 1}", id, random.IntN(3)))
		}
		loaded := load(t, limits(fmt.Sprint("p", random.IntN(2)), each...))
		set, change := history.Next(loaded)
		now := map[string]bool{}
		for _, rule := range set.Rules() {
			now[rule.Counter()] = true
		}
		if len(now) != len(each) {
			t.Fatalf("limits share a counter: %s", counters(set))
		}
		for counter := range before {
			if now[counter] == strings.Contains(fmt.Sprint(change.Dropped), "its place `counter: "+counter+"`") {
				t.Fatalf("%s is kept: %v, but the change is %+v", counter, now[counter], change)
			}
		}
		if again, change := history.Next(loaded); fmt.Sprint(again.Rules(), change) != fmt.Sprint(set.Rules(), policy.Change{}) {
			t.Fatalf("the same policy again has the counters %s and the change %+v", counters(again), change)
		}
		before = now
	}
}

func TestTwoRulesCannotShareACounter(t *testing.T) {
	t.Parallel()
	text := limits("p", "{id: a, max: 1}", "{id: b, max: 1, counter: ‸p/a}")
	_, err := policy.Load(sources(t, strings.Replace(text, "‸", "", 1))...)
	checkPlace(t, err, text, "the same counter")
}

func TestStoredTextLoadsAgain(t *testing.T) {
	t.Parallel()
	set := load(t, "builtin:secrets",
		"%YAML 1.2\n---\npolicy: a\ndefault: ask\n...\n",
		"# A comment\n---\n"+denyWhen("true"),
		"---\npolicy: z\noverrides: [{rule: secrets/secret-written, mode: off}]")
	again := must(policy.LoadText(set.Text()))
	if fmt.Sprint(again.Version(), again.Default(), again.Rules()) != fmt.Sprint(set.Version(), set.Default(), set.Rules()) {
		t.Errorf("got the rules %v", again.Rules())
	}
}
